"""What a run stores of its examples, and the figure of a user's own images."""

import dataclasses
import json
import logging
import shutil
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib.text import Text
from PIL import Image

from jaxcap.cli import main
from jaxcap.config import ModelConfig
from jaxcap.datasets import Example
from jaxcap.datasets.holdout import SplitRecord
from jaxcap.features.grids import Features
from jaxcap.features.preparation import open_inputs, prepare
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.inference.attention import read_attention
from jaxcap.inference.caption_model import CaptionModel
from jaxcap.inference.examples import choose_typical, choose_worst, draw_captions, judge
from jaxcap.inference.run import load_run
from jaxcap.models import Captioner, Decoded, Encoding
from jaxcap.report.gallery import Gallery, Outcome
from jaxcap.text.vocabulary import START, Vocabulary
from jaxcap.training.results import finish
from tests.report.stored import texts


def test_stored_outcomes_add_up_to_the_runs_scores(change_run):
    outcomes = Gallery.load(change_run.path / "examples").outcomes.values()
    scores = json.loads((change_run.path / "metrics.json").read_text())["test"]
    assert np.mean([outcome.cider for outcome in outcomes]) == pytest.approx(scores["cider"])
    right = [outcome.stated_type == outcome.true_type for outcome in outcomes]
    assert 100 * np.mean(right) == pytest.approx(scores["change_type_accuracy"])


def test_a_change_run_stores_attention_for_each_word(change_run):
    gallery = Gallery.load(change_run.path / "examples")
    assert sum(shown.is_worst for shown in gallery.illustrations) == 3
    for shown in gallery.illustrations:
        assert shown.words == gallery.outcomes[shown.id].caption.split()
        assert shown.vector_names == ["before", "difference", "after"]
        np.testing.assert_allclose(shown.arrays["vectors"].sum(1), [1] * len(shown.words), 1e-5)
        assert shown.arrays["cycle"].sum() == pytest.approx(1, abs=1e-5)
        assert shown.arrays["before"].shape == shown.arrays["after"].shape == (8, 8)
        assert [picture.pixels.shape for picture in shown.pictures] == [(24, 36, 3)] * 2


def test_a_group_run_stores_the_group_that_the_model_saw(group_run):
    groups = json.loads((group_run.path / "groups" / "test.json").read_text())
    for shown in Gallery.load(group_run.path / "examples").illustrations:
        names = [Path(picture.name).stem for picture in shown.pictures]
        assert names == [Path(id_).stem for id_ in [shown.id, *groups[shown.id][:2]]]
        assert f"room{names[0]}" in shown.pictures[0].distinctive
        assert "wall" not in shown.pictures[0].distinctive
        similarity, attention = shown.arrays["similarity"], shown.arrays["distinctive"]
        assert similarity.shape == (3, 8, 8)
        assert attention.argmax() == similarity[1:].mean(0).argmin()
        assert shown.arrays["regions"].shape == (len(shown.words), 8, 8)


def test_judging_reads_types_and_cameras():
    def example(id_, cameras):
        change = {"type": "move", "cameras": cameras}
        return Example(id_, "test", ("a", "b"), ("the cube moved",), {"change": change})

    examples = [
        example("square", {"before": [2, 0, 0], "after": [0, 0, 5]}),
        example("zoomed", {"before": [1, 1, 1], "after": [3, 3, 3]}),
        example("other", "a tripod"),
    ]
    captions = {"square": "the cube moved", "zoomed": "the cube is gone", "other": "a cube"}
    outcomes = judge(examples, captions).values()
    assert [outcome.stated_type for outcome in outcomes] == ["move", "drop", None]
    distances = [outcome.camera_distance for outcome in outcomes]
    assert distances == [1, pytest.approx(0, abs=1e-12), None]


def test_typical_examples_ignore_scores_and_the_worst_have_the_lowest():
    kinds = ["move", "move", "add", "color", "add", "drop"]
    outcomes = {str(n): Outcome("", -n, kind) for n, kind in enumerate(kinds)}
    assert choose_typical(outcomes) == ["3", "2", "5", "0"]
    assert choose_worst(outcomes, besides=["4"]) == ["5", "3", "2"]
    assert choose_typical({"only": Outcome("", 0)}) == ["only"]


class Blind(Captioner):
    """A user's own captioner, whose attention is absent, unknown, or the token that it read."""

    attention: str = "none"
    images_per_example = 1

    def encode(self, inputs, *, train=False):
        odd = {"distinctive": inputs.features[:, 0, 0, 0], "gaze": inputs.mask}
        return Encoding(inputs.mask, odd if self.attention == "unknown" else {})

    def decode(self, encoding, tokens, cache=None, position=0, *, train=False):
        read = jnp.repeat(tokens[..., None], 4, -1)
        given = {"none": None, "unknown": {"regions": read[..., :3]}, "tokens": {"regions": read}}
        return Decoded(tokens, cache, given[self.attention])


def blind_model(run, attention, words, verbatim=False):
    config = dataclasses.replace(
        run.config,
        model=ModelConfig(f"{__name__}:Blind", {"attention": attention}),
        data=dataclasses.replace(run.config.data, verbatim=verbatim),
    )
    return CaptionModel(config, Vocabulary(words), FeatureStatistics(np.zeros(5), np.ones(5)), {})


STORE = Features.whole(np.zeros((1, 2, 2, 5), np.float16))
ALONE = np.zeros((1, 1, 1), int)


@pytest.mark.parametrize("attention", ["none", "unknown"])
def test_a_captioner_without_known_attention_still_gets_a_figure(group_run, tmp_path, attention):
    model = blind_model(group_run, attention, ["a", "wall"])
    figure = draw_captions(model, STORE, ALONE, [tmp_path / "missing.jpg"], ["a wall"])
    assert texts(figure) == ["a wall"]


def test_each_verbatim_piece_gets_the_attention_of_the_step_that_wrote_it(group_run):
    model = blind_model(group_run, "tokens", ["A", "(\t", "Wall", "\t)"], verbatim=True)
    (found,) = read_attention(model, STORE.take(ALONE), ["A (Wall)"])
    assert found.words == ["A", "(", "Wall", ")"]
    assert found.arrays["regions"][:, 0, 0].tolist() == [START, 4, 5, 6]


def test_a_turned_photo_is_drawn_upright(group_run, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (640, 320)).save(photo := tmp_path / "turned.jpg", exif=exif)
    figure = draw_captions(blind_model(group_run, "none", ["a"]), STORE, ALONE, [photo], ["a"])
    assert figure.axes[0].images[0].get_array().shape == (320, 160, 3)


def test_cycle_weights_are_left_out_when_the_module_was_not_trained(change_run):
    trained = change_run.model
    config, params = trained.config, trained.params
    config = dataclasses.replace(config, loss=dataclasses.replace(config.loss, cycle=0.0))
    store = Features.whole(np.ones((2, 8, 8, len(trained.statistics.mean)), np.float16))
    model, groups = (
        CaptionModel(config, trained.tokenizer, trained.statistics, params),
        np.array([[[0, 1]]]),
    )
    figure = draw_captions(model, store, groups, ["a", "b"], ["nothing has changed"])
    assert {"Attention, after", "difference", "nothing"} <= set(texts(figure))
    assert "cycle module" not in texts(figure)


def test_a_failure_in_drawing_keeps_the_results(change_run, tmp_path, monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("no fonts")

    kept = shutil.ignore_patterns("metrics.json", "report.html", "examples")
    run = load_run(shutil.copytree(change_run.path, tmp_path / "run", ignore=kept))
    monkeypatch.setattr("jaxcap.inference.examples.store_gallery", fail)
    monkeypatch.setattr("jaxcap.report.write_report", fail)
    monkeypatch.setattr(logging.getLogger("jaxcap"), "handlers", [caplog.handler])
    source, backbone = open_inputs(run.config)
    finish(run, source, prepare(source, backbone), SplitRecord.of(source))
    assert (run.path / "metrics.json").read_text() == (change_run.path / "metrics.json").read_text()
    assert "Could not store examples" in caplog.text
    assert "Could not write the report" in caplog.text


def test_caption_draws_a_figure_of_a_users_own_images(change_run, change_config, tmp_path, capsys):
    images = [str(change_config.parent / "data" / side / "57.png") for side in ("bef", "aft")]
    command = ["caption", "--run", str(change_run.path), *images, "--figure"]
    assert main([*command, str(tmp_path / "pair.pdf")]) == 0
    assert capsys.readouterr().out == "the cube turned green\n"
    assert (tmp_path / "pair.pdf").read_bytes().startswith(b"%PDF")
    assert main([*command, str(tmp_path / "pair.docx")]) == 2

    texts = {text.get_text() for text in change_run.figure(*images).findobj(Text)}
    assert {"cube", "green", "cycle module"} <= texts
