"""CIDErBtwCap's weights, which favour the references that similar photos do not share.

Wang, Xu, Wang and Chan, "Compare and Reweight", ECCV 2020.
"""

from collections.abc import Sequence

import numpy as np

from jaxcap.metrics.cider import Caption, CiderD

_PHOTOS_AT_ONCE = 2048


def caption_weights(
    captions: Sequence[Sequence[Caption]], neighbours: np.ndarray, strength: float
) -> list[np.ndarray]:
    """w_i = 1 + strength · (1 − v_i / max_j v_j), where v_i is the CIDErBtw of reference i.

    Args:
      captions: Each photo's references.
      neighbours: Each photo's similar ones, `[photos, K]`.
      strength: The paper's α_w, whose λ_w is then 1 + α_w.
    """
    cider, weights = CiderD(captions), []
    for start in range(0, len(captions), _PHOTOS_AT_ONCE):
        part = slice(start, start + _PHOTOS_AT_ONCE)
        counts = [len(own) for own in captions[part]]
        similar, places = np.unique(neighbours[part], return_inverse=True)
        scores = cider.score(
            [caption for own in captions[part] for caption in own],
            [captions[photo] for photo in similar],
            np.repeat(places.reshape(len(counts), -1), counts, axis=0),
        )
        for shared in np.split(scores.mean(1), np.cumsum(counts)[:-1]):
            weights.append(1 + strength * (1 - shared / (shared.max() + 1e-8)))
    return weights
