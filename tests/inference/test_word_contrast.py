"""The word spotter, the bonus that it gives to words, and the knob that sets its strength."""

import json
import shutil

import jax.numpy as jnp
import numpy as np
import pytest

from jaxcap import InputError, load_run
from jaxcap.cli import main
from jaxcap.decoding import beam_search, greedy_search
from jaxcap.decoding.word_contrast import with_bonus, word_bonus
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.inference import word_spotter
from jaxcap.inference.word_spotter import WordSpotter
from jaxcap.text.vocabulary import END, FIRST_WORD, PAD, UNKNOWN
from tests.reference import assert_close, normal
from tests.report.stored import texts

PHOTOS, CHANNELS, WORDS = 60, 7, 10
STATISTICS = FeatureStatistics(normal(CHANNELS, seed=1), np.full(CHANNELS, 2, np.float32))
POOLED = normal(PHOTOS, CHANNELS)
# Two references for each photo. Its signs choose the first one's words, and chance the second's.
CAPTIONS = [
    [[UNKNOWN, *np.repeat(FIRST_WORD + np.flatnonzero(x[:6] > 0), 2)], [FIRST_WORD + i % 6]]
    for i, x in enumerate(POOLED)
]


def ridge_regression(ridge):
    """The hat matrix, intercept included, and the targets."""
    x = POOLED / np.linalg.norm(POOLED, axis=1, keepdims=True)
    x = x - x.mean(0)
    targets = [
        [np.mean([w >= FIRST_WORD and w in c for c in own]) for w in range(WORDS)]
        for own in CAPTIONS
    ]
    return 1 / PHOTOS + x @ np.linalg.solve(x.T @ x + ridge * np.eye(CHANNELS), x.T), targets


@pytest.mark.parametrize("rank", [2, 192])
def test_the_spotter_is_the_cross_validated_ridge_regression_at_its_rank(rank, monkeypatch):
    def error(ridge):
        hat, targets = ridge_regression(ridge)
        return np.square(hat @ targets - targets).sum() / (PHOTOS - np.trace(hat)) ** 2

    hat, targets = ridge_regression(min(2.0 ** np.arange(-1, 9), key=error))
    left, values, right = np.linalg.svd(hat @ targets - np.mean(targets, 0), full_matrices=False)
    expected = np.mean(targets, 0) + (left * values)[:, :rank] @ right[:rank]
    monkeypatch.setattr(word_spotter, "_RANK", rank)
    monkeypatch.setattr(word_spotter, "_PHOTOS_AT_ONCE", 25)
    spotter = WordSpotter.fit(POOLED, STATISTICS, CAPTIONS, WORDS)
    assert_close(spotter.rates(2 * POOLED + STATISTICS.mean), expected.clip(0, 1), 1e-4)


def test_one_photo_gives_its_own_words_to_all():
    spotter = WordSpotter.fit(POOLED[:1], STATISTICS, [[[5, 6], [5]]], WORDS)
    assert_close(spotter.rates(POOLED[7]), [0, 0, 0, 0, 0, 1, 0.5, 0, 0, 0])


def test_a_stored_spotter_is_read_back_unless_damaged_or_newer(tmp_path, monkeypatch):
    spotter, file = WordSpotter.fit(POOLED, STATISTICS, CAPTIONS, WORDS), tmp_path / "spotter"
    spotter.save(file)
    np.testing.assert_equal(WordSpotter.load(file), spotter)
    monkeypatch.setattr(word_spotter, "FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="Upgrade jaxcap"):
        WordSpotter.load(file)
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        WordSpotter.load(file)


def test_the_bonus_is_the_log_ratio_to_the_neighbours_and_the_average_photo():
    rates, usual = np.array([[[0.5, 0, 0.2], [0.1, 0.3, 0.2], [0, 0.5, 0.2]]]), np.full(3, 0.2)
    expected = 2 * np.log((rates[0, 0] + 0.04) / (np.array([0.3, 1, 0.6]) / 3 + 0.04))
    assert_close(word_bonus(rates, usual, 0.5)[0], expected)
    assert_close(word_bonus(rates[:, :1], usual, 1)[0], 4 * np.log((rates[0, 0] + 0.04) / 0.24))


@pytest.mark.parametrize(("search", "count"), [(greedy_search, 1), (beam_search, 3)])
def test_a_word_gains_once_and_only_for_its_own_photo(search, count):
    def step(cache, latest, position):
        """Would say the first word three times."""
        logits = jnp.array([0, 0, jnp.where(position < 3, -30, 30), 0, 9, 0, 0])
        return jnp.broadcast_to(logits, (*cache.shape, 7)), cache

    bonus = np.zeros((2, 7), np.float32)
    bonus[0, 6] = 18
    tokens = search(*with_bonus(step, jnp.zeros((2, count)), bonus), 4).tokens[:, 0]
    assert tokens.tolist() == [[6, 4, 4, END, PAD], [4, 4, 4, END, PAD]]


def test_the_knob_steers_a_trained_run_in_every_command(group_run, tmp_path, capsys):
    run = shutil.copytree(group_run.path, tmp_path / "run")
    spotter = WordSpotter.load(file := run / "word_spotter.safetensors")
    words = json.loads((run / "vocabulary.json").read_text())["words"]
    photos = sorted((group_run.path.parent / "data" / "images").iterdir())[:7]
    plain = [result.caption for result in load_run(run).caption(*photos)]
    # A spotter that sees a rare word in every photo but the average one.
    rare, up = FIRST_WORD + len(words) - 1, np.zeros_like(spotter.up)
    up[0, rare] = 1
    down = np.zeros_like(spotter.down)
    down[0, 0] = 1
    centre = np.full_like(spotter.centre, -9)
    spotter._replace(centre=centre, down=down, up=up, usual=0 * spotter.usual).save(file)

    assert main(["caption", "--run", str(run), "--distinctiveness", "1", str(photos[0])]) == 0
    assert capsys.readouterr().out.split().count(words[-1]) == 1
    assert words[-1] not in plain[0].split()

    drawn = texts(load_run(run, ["decode.distinctiveness=1"]).figure(*photos[:4]))
    assert "Similarity R to 2" in drawn  # The model's groups are of three.
    assert "Similarity R to 3" not in drawn

    stored = (run / "predictions" / "val.json").read_text()
    command = ["evaluate", "--run", str(run), "--split", "val", "--metrics", "cider"]
    assert main([*command, "--distinctiveness", "0.7"]) == 0
    (scores,) = run.glob("evaluations/*/scores/val.json")
    assert json.loads(scores.read_text())["decode"]["distinctiveness"] == 0.7
    assert (run / "predictions" / "val.json").read_text() == stored


def test_the_knob_is_refused_out_of_range_and_for_pairs(group_run, change_run):
    with pytest.raises(InputError, match="at most 1"):
        load_run(group_run.path, ["decode.distinctiveness=2"])
    with pytest.raises(InputError, match="for models that caption photos, not vacc"):
        load_run(change_run.path, ["decode.distinctiveness=0.5"])
