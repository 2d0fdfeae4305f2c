import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.cider.cider_scorer import CiderScorer

from jaxcap.metrics.cider import CiderD

captions = st.lists(st.integers(0, 3) | st.sampled_from([7, 2**31 - 1]), max_size=12)
reference_sets = st.lists(captions, min_size=1, max_size=4)
# pycocoevalcap cannot score a corpus without a single word.
corpora = st.lists(reference_sets, min_size=1, max_size=6).filter(lambda c: any(map(any, c)))
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def text(caption):
    return " ".join(map(str, caption))


@pytest.mark.slow
@seeded
@given(corpora, st.lists(captions, min_size=6, max_size=6))
@example([[[1], []], [[2]], [[], [1, 2]], [[3]]], [[], [2], [1], [9], [], []])
def test_equals_pycocoevalcap(references, candidates):
    candidates = candidates[: len(references)]
    _, expected = Cider().compute_score(
        {i: [text(caption) for caption in own] for i, own in enumerate(references)},
        {i: [text(caption)] for i, caption in enumerate(candidates)},
    )
    np.testing.assert_allclose(
        CiderD(references).score(candidates, references), expected, atol=1e-9
    )


@seeded
@given(corpora, captions, reference_sets)
def test_frequencies_serve_for_captions_outside_their_corpus(corpus, candidate, references):
    scorer = CiderScorer()
    for own in corpus:
        scorer += ("", [text(caption) for caption in own])
    scorer.compute_doc_freq()
    outsider = CiderScorer(text(candidate), [text(caption) for caption in references])
    scorer.ctest[0], scorer.crefs[0] = outsider.ctest[0], outsider.crefs[0]

    (found,) = CiderD(corpus).score([candidate], [references])
    assert found == pytest.approx(scorer.compute_cider()[0], abs=1e-9)


def test_each_candidate_is_scored_against_the_images_named():
    random = np.random.default_rng(0)
    references = random.integers(12, size=(5, 3, 6))
    candidates = random.integers(12, size=(7, 6))
    images = random.integers(5, size=(7, 3))
    cider = CiderD(references)

    expected = [
        [cider.score([candidate], [references[image]])[0] for image in row]
        for candidate, row in zip(candidates, images, strict=True)
    ]
    assert np.count_nonzero(expected) > 10
    np.testing.assert_allclose(cider.score(candidates, references, images), expected)


def test_an_end_token_makes_an_unfinished_caption_score_less():
    end = 0
    references = [[[1, 2, 3, 4, end]], [[5, 6, 7, end]]]
    finished, unfinished = CiderD(references).score(
        [[1, 2, 3, 4, end], [1, 2, 3, 4]], references, [0, 0]
    )
    assert finished == pytest.approx(10)
    assert unfinished < 9


def test_no_words_at_all_score_zero():
    assert CiderD([[[]], [[]]]).score([[], [1]], [[[]], [[]]]).tolist() == [0, 0]
    assert CiderD([[[1]]]).score([], []).shape == (0,)


@pytest.mark.parametrize(
    ("candidates", "images"),
    [([[1], [2]], None), ([[1]], [1]), ([[1]], [-1]), ([[1]], [0, 0]), ([[-1]], None)],
)
def test_arguments_that_do_not_fit_are_refused(candidates, images):
    with pytest.raises(ValueError, match=r"candidate|Token ids"):
        CiderD([[[1]]]).score(candidates, [[[1]]], images)
