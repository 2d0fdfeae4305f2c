"""How papers print the names of metrics and loss terms."""

_LABELS = {
    **{f"bleu_{n}": f"BLEU-{n}" for n in range(1, 5)},
    **{
        f"{kind}_recall_{k}": f"{kind.title()} R@{k}"
        for kind in ("caption", "image")
        for k in (1, 5, 10)
    },
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
    "spice": "SPICE",
    "cider_btw": "CIDErBtw",
    "cider_rank": "CIDErRank",
    "dis_word_rate": "DisWordRate",
    "change_type_accuracy": "Type accuracy",
    "change_object_accuracy": "Object accuracy",
    "caption_length": "Length",
    "cross_entropy": "Cross-entropy",
    "cycle": "Cycle loss",
    "sparsity": "Sparsity loss",
    "distinctive_words": "DisLoss",
    "memory_classification": "MemCls",
    "attention_spread": "Range of A",
    "self_critical": "Self-critical loss",
    "to_captions": "Loss, to captions",
    "to_images": "Loss, to images",
    "unfinished": "Unfinished share",
}


def label(name: str) -> str:
    return _LABELS.get(name, name.replace("_", " ").capitalize())
