"""How likely a model finds a photo's distinctive words (GdisCap's Eq. 11) on validation.

python experiments/distinctive_word_odds.py RUN ...

The model reads each photo's first reference. Probabilities are geometric means over positions.
"""

import sys

import jax
import numpy as np

from jaxcap import load_run, losses
from jaxcap.decoding.common import previous_tokens
from jaxcap.features.opening import open_data
from jaxcap.runs.folder import RunFolder
from jaxcap.runs.precedent import RunSplit
from jaxcap.text.vocabulary import PAD, padded_captions

BATCH = 50


def measure(folder: str) -> str:
    run = load_run(folder)
    recall = RunSplit(RunFolder(folder), run.config, is_own=True)
    dataset = open_data(run.config, store=False, recall=recall).prepare()
    evaluation = run.evaluate_prepared(dataset, "val")
    model, features, split, rows = evaluation.origin
    params = model.params
    vocabulary = model.tokenizer
    words = vocabulary.split

    captions = {e.id: [vocabulary.encode(words(c)) for c in e.captions] for e in split.examples}
    word_sets = {id_: np.isin(range(len(vocabulary)), np.hstack(c)) for id_, c in captions.items()}
    groups = [[word_sets[m] for m in (id_, *evaluation.groups[id_])] for id_ in captions]
    own = np.asarray(losses.distinctive_words(np.array(groups)))[:, 0]
    tokens = padded_captions([c[0] for c in captions.values()], run.config.data.max_caption_length)

    means, best = [], []
    for start in range(0, len(tokens), BATCH):
        part = slice(start, start + BATCH)
        encoding = model.encode_targets(params, features.take(rows[part]))
        previous = previous_tokens(tokens[part, None])
        decoded = model.module.apply({"params": params}, encoding, previous, method="decode")
        logs, is_real = np.asarray(jax.nn.log_softmax(decoded.logits[:, 0])), tokens[part] != PAD
        means.append(np.einsum("btv,bt->bv", logs, is_real / is_real.sum(1, keepdims=True)))
        best.append(logs.max(-1)[is_real])

    logs, others = np.concatenate(means), np.random.default_rng(0).permutation(own)
    return (
        f"{own.sum(1).mean():.1f} distinctive words a photo. "
        f"Each has {np.exp(logs[own].mean()):.3%}, "
        f"another photo's {np.exp(logs[others].mean()):.3%}, "
        f"and the likeliest word {np.exp(np.concatenate(best).mean()):.0%}"
    )


for name in sys.argv[1:]:
    print(f"{name}: {measure(name)}")
