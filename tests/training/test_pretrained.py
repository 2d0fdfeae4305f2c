"""Fine-tuning a tiny SmolVLM's adapters, and what the run can do afterwards."""

import json
import shutil
import signal

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

from jaxcap import InputError, fit, load_config, load_run
from jaxcap.cli import main
from jaxcap.features.extraction import Extractor
from jaxcap.features.store import key_of
from jaxcap.runs.folder import RunFolder
from jaxcap.training.monitor import Monitor
from tests import tiny_smolvlm as tiny
from tests import toys
from tests.training.trainers import latest_params

pytestmark = pytest.mark.slow

STEPS = 60
SETTINGS = {
    "train.steps": STEPS,
    "train.max_epochs": None,
    "train.learning_rate": 1e-2,
    "train.checkpoint_every": 1000,
    "train.validate_every": 1000,
    "decode.method": "consensus",
    "decode.beam_size": 4,
}


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return toys.write_photos(tmp_path_factory.mktemp("photos"))


@pytest.fixture(scope="module")
def configure(photos, toy_smolvlm):
    own = {"data.path": photos, "features.backbone": toy_smolvlm, **SETTINGS}
    return lambda overrides=None: load_config("pretrained/photos", own | (overrides or {}))


@pytest.fixture(scope="module")
def run(configure, tmp_path_factory):
    return fit(configure(), tmp_path_factory.mktemp("run"))


@pytest.fixture
def train(configure, tmp_path, monkeypatch):
    """Gives the last parameters, and spares the time of compiling a search to score them."""
    monkeypatch.setattr("jaxcap.training.fitting.finish", lambda *_: None)
    monkeypatch.setattr("jaxcap.training.fitting.Evaluator", lambda *_: None)

    def train(overrides=None):
        return latest_params(fit(configure(overrides), tmp_path / "run").path)[1]

    return train


@pytest.fixture
def logged(monkeypatch):
    steps = []
    monkeypatch.setattr(Monitor, "trained", lambda _, step, metrics: steps.append(metrics))
    return steps


def test_a_run_stores_only_its_adapters(run):
    params = latest_params(run.path)[1]
    assert {path[-1] for path in flatten_dict(params)} == {"down", "up"}
    moments = jax.tree.leaves(latest_params(run.path, "optimizer")[1])
    assert sum(x.size for x in moments if x.ndim) == 2 * sum(map(np.size, jax.tree.leaves(params)))
    assert not (run.path / "vocabulary.json").exists()


def test_a_run_learns_the_colours_and_draws_its_report(run):
    predictions = json.loads((run.path / "predictions/test.json").read_text())
    for each in predictions:
        colour = list(toys.COLOURS)[int(each["image_id"].partition(".")[0]) % 4]
        assert each["caption"].startswith(f"A {colour} wall")
    assert (run.path / "examples/attention.npz").exists()
    assert "A green wall" in (run.path / "report.html").read_text()


def test_a_run_opens_with_moved_weights_and_captions_draws_and_evaluates(run, photos, tmp_path):
    folder = shutil.copytree(run.path, tmp_path / "run")
    stored = (folder / "config.yaml").read_text()
    (folder / "config.yaml").write_text(stored.replace(run.config.features.backbone, "/gone"))
    with pytest.raises(InputError, match=r"/gone/config\.json does not exist"):
        load_run(folder).caption(photos / "images/57.jpg")

    moved = {"features.backbone": tiny.write(tmp_path / "moved")}
    opened = load_run(folder, moved | {"decode.distinctiveness": 1})
    assert opened.evaluate(metrics=["cider"])["cider"] > 0
    assert len(list(folder.glob("evaluations/*/predictions/test.json"))) == 1
    captions, figure = opened.caption_and_draw([photos / f"images/{n}.jpg" for n in (57, 58)])
    assert [each.caption.split()[1] for each in captions] == ["green", "blue"]
    assert figure.axes


def without_the_key(run, tmp_path):
    folder = RunFolder(shutil.copytree(run.path, tmp_path / "run"))
    stored, line = folder.config_file.read_text(), "  shortcuts: mild\n"
    assert line in stored
    folder.config_file.write_text(stored.replace(line, ""))
    return folder


@pytest.mark.parametrize("name", ["pretrained", "jaxcap.models:SmolVLMCaptioner"])
def test_a_run_that_is_older_than_the_shortcuts_keeps_its_exact_features(
    name, run, tmp_path, with_bfloat16
):
    file = without_the_key(run, tmp_path).config_file
    file.write_text(file.read_text().replace("name: pretrained", f"name: {name}"))
    model = load_run(file.parent, trust_code=True).model
    assert model.module.shortcuts == "none"
    assert key_of(model.source) == key_of(Extractor(run.config.features))


def test_such_a_run_resumes_with_its_original_command(run, configure, tmp_path):
    resumed = fit(configure(), without_the_key(run, tmp_path).path)
    assert resumed.config.model.options["shortcuts"] == "none"


def test_a_run_lends_its_shortcuts_to_one_that_starts_from_it(run, configure, tmp_path):
    file = RunFolder(shutil.copytree(run.path, tmp_path / "run")).config_file
    file.write_text(file.read_text().replace("shortcuts: mild", "shortcuts: all"))
    assert configure({"train.init_from": file.parent}).model.options["shortcuts"] == "all"


@pytest.mark.parametrize(
    ("key", "message"),
    [("train.init_from", "Set model.shortcuts=none"), ("data.groups", "cannot share")],
)
def test_merged_tokens_are_not_mixed_with_a_stages_exact_ones(
    key, message, run, configure, tmp_path
):
    stage = run.path if key == "train.init_from" else "flickr8k/vsepp"
    with pytest.raises(InputError, match=message):
        fit(configure({key: stage, "model.shortcuts": "all"}), tmp_path)


def test_a_run_refuses_other_weights(run, configure, photos, tmp_path):
    other = {"features.backbone": tiny.write(tmp_path / "other", tiny.random_tensors(seed=1))}
    with pytest.raises(InputError, match="Restore the original ones"):
        load_run(run.path, other).caption(photos / "images/57.jpg")
    with pytest.raises(InputError, match="Restore the original ones"):
        fit(configure(other), shutil.copytree(run.path, tmp_path / "resumed"))
    with pytest.raises(InputError, match="these weights differ"):
        fit(configure(other | {"train.init_from": run.path}), tmp_path / "started")


def test_a_run_that_is_interrupted_and_extended_ends_with_the_same_bits(
    run, train, tmp_path, monkeypatch
):
    def interrupt(_, step, metrics):
        if step == 7:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Monitor, "trained", interrupt)
    with pytest.raises(KeyboardInterrupt):
        train({"train.steps": 20})
    assert 7 <= latest_params(tmp_path / "run")[0] < 20
    train({"features.backbone": tiny.write(tmp_path / "moved")})
    for item in ("params", "optimizer"):
        np.testing.assert_equal(*(latest_params(f, item) for f in (tmp_path / "run", run.path)))


def test_one_device_trains_as_eight(run, train, monkeypatch):
    monkeypatch.setattr("jaxcap.devices.parallel.device_count", lambda: 1)
    ours, theirs = train(), latest_params(run.path)[1]
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), ours, theirs)


def test_the_self_critical_stage_goes_on_with_gdiscaps_losses_in_bfloat16(
    run, train, logged, monkeypatch
):
    monkeypatch.setattr("jaxcap.devices.parallel.device_count", lambda: 1)
    stage = {"train.init_from": run.path, "train.objective": "self_critical", "train.steps": 3}
    groups = {"model.group_attention": True, "data.group_size": 2, "train.precision": "bfloat16"}
    losses = {"loss.distinctive_words": 0.25, "loss.memory_classification": 0.25}
    params = train(stage | groups | losses | {"train.learning_rate": 1e-3})

    assert min(metrics["reward"] for metrics in logged) > 0
    assert min(logged[0][name.removeprefix("loss.")] for name in losses) > 0
    assert {x.dtype.name for x in jax.tree.leaves(params)} == {"float32"}
    assert params.pop("classifier")["kernel"].any()
    assert params.pop("group_memory_attention").keys() == {"omega", "b"}
    moves = jax.tree.map(lambda a, b: np.abs(a - b).max(), params, latest_params(run.path)[1])
    assert 0 < min(jax.tree.leaves(moves)) <= max(jax.tree.leaves(moves)) < 0.01


@pytest.mark.parametrize(
    "override",
    [
        "model.width=64",
        "data.min_word_count=2",
        "features.stage=3",
        "features.path=features.tsv",
        "features.backbone=timm/resnet18.a1_in1k",
        "features.backbone={resnet}",
        "features.backbone=jaxcap.backbones:Backbone",
    ],
)
def test_what_only_the_small_model_takes_names_it_before_any_work(
    override, configure, toy_backbone, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("jaxcap.training.data.open_data", None)
    monkeypatch.setattr("jaxcap.base.weights._size_of", None)  # Every download begins with it.
    key, value = override.format(resnet=toy_backbone).split("=")
    with pytest.raises(InputError, match=r"custom/from_scratch") as refusal:
        fit(configure({key: value}), tmp_path)
    assert key in str(refusal.value)
    assert main(["prepare", "--config", "pretrained/photos", f"{key}={value}"]) == 2
    assert "custom/from_scratch" in capsys.readouterr().err


def test_a_prompt_that_is_too_long_is_refused_before_any_work(configure, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxcap.training.data.open_data", None)
    with pytest.raises(InputError, match="prompt has more than"):
        fit(configure({"model.prompt": "a wall " * 300}), tmp_path)
