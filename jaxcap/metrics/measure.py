"""Applying the metrics to a corpus. BLEU and ROUGE-L are computed by pycocoevalcap."""

import collections
import functools
import itertools
import logging
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from jaxcap.base.progress import say_once
from jaxcap.metrics import distinctiveness
from jaxcap.metrics.change import has_right_object, has_right_type
from jaxcap.metrics.cider import CiderD
from jaxcap.metrics.corpus import Corpus
from jaxcap.metrics.java import JavaError, meteor, spice
from jaxcap.metrics.names import BLEU
from jaxcap.metrics.statistics import Measurement, mean_of

logger = logging.getLogger(__name__)

CIDER_METRICS = frozenset({"cider", "cider_btw", "cider_rank"})

_IN_JAVA = {"meteor": meteor, "spice": spice}
_AGAINST_CHANGES = {
    "change_type_accuracy": has_right_type,
    "change_object_accuracy": has_right_object,
}


def measure(
    corpus: Corpus, predictions: Mapping[str, str], metrics: Sequence[str], *, required: bool = True
) -> dict[str, Measurement]:
    """Unless the metrics are `required`, one whose Java fails is left out, with a note."""
    captions = [predictions[image] for image in corpus.ids]
    references = [corpus.references[image] for image in corpus.ids]
    found = _measure_ciders(corpus, captions, CIDER_METRICS.intersection(metrics))
    if any(name in metrics for name in BLEU):
        found.update(zip(BLEU, _bleu(captions, references), strict=True))
    for name in metrics:
        if name in _IN_JAVA:
            try:
                found[name] = _IN_JAVA[name](captions, references, corpus.language)
            except JavaError as error:
                if required:
                    raise
                say_once(logger, f"Leaving out {name.upper()}. {error.problem}")
        elif name == "rouge_l":
            found[name] = _rouge_l(captions, references)
        elif name in _AGAINST_CHANGES:
            is_right = _AGAINST_CHANGES[name]
            pairs = zip(corpus.ids, captions, strict=True)
            found[name] = mean_of([is_right(text.split(), corpus.changes[i]) for i, text in pairs])
        elif name == "dis_word_rate":
            found[name] = _measure_dis_word_rate(corpus, captions)
        elif name == "caption_length":
            found[name] = mean_of([len(caption.split()) for caption in captions], scale=1)
    return {name: found[name] for name in metrics if name in found}


def measure_subset(
    corpus: Corpus,
    predictions: Mapping[str, str],
    whole: Mapping[str, Measurement],
    rows: Sequence[int],
) -> dict[str, Measurement]:
    """Measures some rows as a corpus of their own. Only CIDEr's frequencies need counting anew."""
    kept = {name: measurement.subset(rows) for name, measurement in whole.items()}
    if corpus.documents:
        return kept
    return kept | measure(corpus.subset(rows), predictions, list(CIDER_METRICS & kept.keys()))


def _measure_ciders(
    corpus: Corpus, captions: Sequence[str], metrics: Collection[str]
) -> dict[str, Measurement]:
    if not metrics:
        return {}
    token_ids: dict[str, int] = collections.defaultdict(itertools.count().__next__)

    def encode(texts: Sequence[str]) -> list[tuple[int, ...]]:
        return [tuple(map(token_ids.__getitem__, text.split())) for text in texts]

    needs_groups = any(name != "cider" for name in metrics)
    groups = [[image, *(corpus.groups[image] if needs_groups else [])] for image in corpus.ids]
    index_of = {image: i for i, image in enumerate(dict.fromkeys(itertools.chain(*groups)))}
    references = [encode(corpus.references[image]) for image in index_of]
    documents = [encode(own) for own in corpus.documents]
    cider = CiderD(documents or [references[index_of[image]] for image in corpus.ids])

    sizes = np.array([len(group) for group in groups])
    is_member = np.arange(sizes.max()) < sizes[:, None]
    images = np.zeros(is_member.shape, dtype=int)
    images[is_member] = [index_of[image] for group in groups for image in group]
    ciders = np.where(is_member, cider.score(encode(captions), references, images), np.nan)
    return {
        "cider": mean_of(ciders[:, 0]),
        "cider_btw": mean_of(distinctiveness.cider_btw(ciders)),
        "cider_rank": mean_of(distinctiveness.cider_rank(ciders), scale=1),
    }


def _measure_dis_word_rate(corpus: Corpus, captions: Sequence[str]) -> Measurement:
    words = {image: set(" ".join(own).split()) for image, own in corpus.references.items()}
    rates = []
    for image, caption in zip(corpus.ids, captions, strict=True):
        similar = [words[member] for member in corpus.groups[image]]
        distinctive = distinctiveness.distinctive_words(words[image], similar)
        rates.append(distinctiveness.dis_word_rate(caption, corpus.references[image], distinctive))
    return mean_of(rates)


def _bleu(captions: Sequence[str], references: Sequence[Sequence[str]]) -> list[Measurement]:
    """BLEU-1 to BLEU-4."""
    # Imported on use, so that a train step runs on a machine without its 100 MB of Java.
    from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test

    rows = []
    for caption, own in zip(captions, references, strict=True):
        counts = cook_test(caption, cook_refs(own), eff="closest")
        rows.append([counts["testlen"], counts["reflen"], *counts["guess"], *counts["correct"]])
    statistics = np.array(rows, dtype=float)
    return [Measurement(statistics, functools.partial(_bleu_of, order=n)) for n in (1, 2, 3, 4)]


def _bleu_of(sums: np.ndarray, order: int) -> np.ndarray:
    from pycocoevalcap.bleu.bleu_scorer import BleuScorer

    # A corpus's BLEU is that of one sentence with the corpus's summed counts.
    scorer = BleuScorer(n=order)
    scorer.ctest = [
        {"testlen": row[0], "reflen": [row[1]], "guess": row[2:6], "correct": row[6:]}
        for row in sums.tolist()
    ]
    _, by_sentence = scorer.compute_score(option="closest")
    return 100 * np.array(by_sentence[-1])


def _rouge_l(captions: Sequence[str], references: Sequence[Sequence[str]]) -> Measurement:
    from pycocoevalcap.rouge.rouge import Rouge

    rouge = Rouge()
    pairs = zip(captions, references, strict=True)
    return mean_of([rouge.calc_score([caption], own) for caption, own in pairs])
