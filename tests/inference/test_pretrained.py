"""Captioning with no run, from Python and from the command line, with a tiny random SmolVLM."""

import csv
import functools
import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import jaxcap
from jaxcap import InputError
from jaxcap.cli import main
from jaxcap.decoding.consensus import Sentence
from jaxcap.inference import pretrained
from jaxcap.inference.adjustable import AdjustableCaptions
from jaxcap.inference.caption_model import CaptionModel
from jaxcap.tables import read_table
from tests import tiny_smolvlm as tiny
from tests import toys
from tests.backbones import tiny_siglip

SENTENCE = re.compile(r"(A|An|Two)\b[^\n\t]*[.!?]\W*")


@pytest.fixture(autouse=True)
def one_device(monkeypatch):
    monkeypatch.setattr("jaxcap.devices.parallel.device_count", lambda: 1)


@pytest.fixture(scope="module", autouse=True)
def shared_programs():
    """Commands that differ only in how they choose among candidates compile once."""
    programs, start = {}, CaptionModel.__init__

    @functools.wraps(start)
    def sharing(model, *arguments, **options):
        start(model, *arguments, **options)
        own = model._generate_in_parallel
        model._generate_in_parallel = programs.setdefault(model.fingerprint(), own)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CaptionModel, "__init__", sharing)
        yield
    pretrained._latest.cache_clear()


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for number, colour in enumerate(["red", "red", "green", "blue", "grey"]):
        toys.write_image(folder / f"{number}.png", colour, rng)
    return sorted(folder.iterdir())


@pytest.fixture
def command(toy_smolvlm, capsys):
    def run(*words, model=toy_smolvlm, status=0):
        capsys.readouterr()
        returned = main(list(map(str, ["caption", "--model", model, *words])))
        output, errors = capsys.readouterr()
        assert returned == status, errors
        return errors if status else output

    return run


@pytest.mark.slow
def test_a_folder_of_parquet_is_captioned_into_a_workbook(command, photos, tmp_path):
    rows = [{"image": {"bytes": p.read_bytes(), "path": f"={p.name}"}} for p in photos[:2]]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "train-00000-of-00001.parquet")
    command("--input", tmp_path, "--out", out := tmp_path / "out.xlsx")
    names, captions = zip(*(row.cells for row in read_table(out, ["image"]).rows), strict=True)
    assert names == ("=0.png", "=1.png")
    assert list(captions) == [line.split("\t")[1] for line in command(*photos[:2]).splitlines()]
    assert "out.xlsx" in command("--input", tmp_path, "--out", out)  # Its output is no input.


@pytest.mark.slow
def test_the_command_gives_a_sentence_for_each_photo_and_draws_them(command, photos, tmp_path):
    listed = [line.split("\t") for line in command(*photos[:2]).splitlines()]
    assert [name for name, _ in listed] == list(map(str, photos[:2]))
    assert all(SENTENCE.fullmatch(text) for _, text in listed), listed
    objects = json.loads(command(*photos[:2], "--json", "--figure", tmp_path / "figure.svg"))
    assert objects == [{"images": [name], "caption": text} for name, text in listed]
    assert (tmp_path / "figure.svg").stat().st_size


@pytest.mark.slow
def test_the_tower_does_not_run_again_for_the_same_folder(command, photos, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXCAP_CACHE", str(tmp_path))
    first = command(photos[0].parent)
    monkeypatch.delattr("jaxcap.features.extraction.Extractor.read")
    assert command(photos[0].parent, "--distinctiveness", 0) != first
    assert command(photos[0].parent) == first


@pytest.mark.slow
def test_photos_are_captioned_where_the_cache_is_full(command, photos, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXCAP_CACHE", str(tmp_path))
    monkeypatch.setattr("jaxcap.base.cache.free_bytes", lambda _: 0)
    assert len(command(*photos).splitlines()) == len(photos)
    assert not list(tmp_path.glob("features/*/*.npy"))


@pytest.mark.slow
def test_the_browsers_uploads_leave_no_features(photos, toy_smolvlm, tmp_path, monkeypatch):
    monkeypatch.setenv("JAXCAP_CACHE", str(tmp_path))
    assert AdjustableCaptions(jaxcap.load_pretrained(toy_smolvlm).model, photos).at(0.5)
    assert not list(tmp_path.glob("features/*/*.npy"))


@pytest.mark.slow
def test_a_photo_has_one_caption_as_a_path_an_image_an_array_and_bytes(photos, toy_smolvlm):
    with Image.open(file := photos[0]) as image:
        forms = [file, str(file), image, np.asarray(image), file.read_bytes()]
        captions = jaxcap.caption(*forms, model=toy_smolvlm)
    plain = jaxcap.caption(*photos, model=toy_smolvlm, distinctiveness=0)[0]
    assert [each.caption for each in captions] == [plain.caption] * 5
    assert 0 < plain.probability <= 1


@pytest.mark.slow
def test_bulk_skips_a_broken_file_resumes_and_chooses_anew_without_the_model(
    command, photos, toy_smolvlm, tmp_path, monkeypatch
):
    folder, out = shutil.copytree(photos[0].parent, tmp_path / "photos"), tmp_path / "out.csv"
    (folder / "broken.png").write_text("not an image")
    monkeypatch.setattr("jaxcap.inference.bulk.EXAMPLES_PER_CHUNK", 4)
    chunks, propose = [], CaptionModel.propose

    def interrupted_once(model, store, groups, first_place=0):
        chunks.append(first_place)
        if len(chunks) == 2:
            raise KeyboardInterrupt
        return propose(model, store, groups, first_place)

    def captions(*words):
        assert command("--input", folder, "--out", out, *words) == f"{out}\n"
        with out.open(encoding="utf-8-sig", newline="") as file:
            return [row["caption"] for row in csv.DictReader(file)]

    with monkeypatch.context() as patch:
        patch.setattr(CaptionModel, "propose", interrupted_once)
        command("--input", folder, "--out", out, status=130)
        found = {strength: captions("--distinctiveness", strength) for strength in (1, 0)}
    assert chunks == [0, 4, 4]
    assert found[0] != found[1]
    for strength, texts in found.items():
        named = jaxcap.caption(*photos, model=toy_smolvlm, distinctiveness=strength)
        assert texts == [*(each.caption for each in named), ""]


@pytest.mark.slow
def test_a_prompt_is_answered_in_a_process_that_imports_no_tensorflow(
    photos, toy_smolvlm, tmp_path
):
    asked = ["caption", "--model", toy_smolvlm, "--prompt", "<image> Which?<end_of_utterance>"]
    asked = list(map(str, [*asked, "decode.max_length=3"]))
    bulk = ["--input", str(photos[0]), "--out", str(tmp_path / "out.json")]
    named = [str(photos[0]), "--figure", str(tmp_path / "figure.png")]
    code = f"""
import sys
from jaxcap.cli import main
assert main({asked + named}) == main({asked + bulk}) == 0
assert not {{"tensorflow", "torch", "transformers"}} & set(sys.modules)
"""
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "1", "PYTHONUTF8": "1"}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr.decode()
    (result,) = json.loads((tmp_path / "out.json").read_text(encoding="utf-8"))
    assert result["caption"]
    assert done.stdout.decode().startswith(result["caption"] + "\n")


def test_answers_of_several_lines_are_listed_one_to_a_line(command, monkeypatch):
    answers = [pretrained.Caption((name,), "Two things:\n\n- a dog\n- a wall") for name in "ab"]
    monkeypatch.setattr(pretrained.PretrainedCaptioner, "caption", lambda *_: answers)
    listed = command("a", "b", "--prompt", "List them.")
    assert listed == "a\tTwo things: - a dog - a wall\nb\tTwo things: - a dog - a wall\n"


@pytest.mark.parametrize(
    ("value", "method"), [(None, "greedy"), ("0.00", "greedy"), (1, "consensus")]
)
def test_answers_are_contrasted_only_on_request(value, method):
    overrides = {} if value is None else {"decode.distinctiveness": value}
    assert jaxcap.load_pretrained(None, overrides, prompt="Why?").config.decode.method == method


@pytest.mark.parametrize(
    ("words", "message"),
    [
        *(
            (f"{{photo}} --distinctiveness={value}", "distinctiveness")
            for value in ("1.5", "-0.1", "nan", "much", "")
        ),
        ("{photo} --prompt=", "The prompt is empty"),
        ("{photo} --prompt=\udcff", "not valid text"),
        ("{photo} train.steps=3", "is for training"),
        ("{photo} decode.no_change_threshold=0.5", "is for models that caption pairs"),
        ("{photo} absent.jpg", "absent.jpg does not exist"),
        ("absent.jpg --figure figure.png", "absent.jpg does not exist"),
        ("--input absent --out out.csv", "absent does not exist"),
        ("--input . --out out.csv", "holds nothing to caption"),
        ("--input {photo} --out out.txt", ".csv"),
    ],
)
def test_a_mistake_is_reported_before_the_model_is_fetched(
    words, message, command, photos, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert message in command(*words.format(photo=photos[0]).split(), model="no/model", status=2)


def test_python_reports_its_mistakes_before_the_model_is_fetched(photos):
    with pytest.raises(InputError, match="at least one image"):
        jaxcap.caption(model="no/model")
    with pytest.raises(InputError, match=r"caption\(\*photos\)"):
        jaxcap.caption(photos, model="no/model")
    with pytest.raises(InputError, match="distinctiveness"):
        jaxcap.caption(photos[0], model="no/model", distinctiveness=2)


def test_a_folder_that_is_no_smolvlm_is_refused(command, photos, toy_backbone, tmp_path):
    def refusal(folder):
        return command(photos[0], model=folder, status=2)

    assert "config.json does not exist" in refusal(toy_backbone)
    assert "of the kind siglip. Name a SmolVLM" in refusal(tiny_siglip.write(tmp_path / "siglip"))
    for name in ("tokenizer.json", "model.safetensors", "preprocessor_config.json"):
        (tiny.write(tmp_path / name) / name).unlink()
        assert f"{name} does not exist" in refusal(tmp_path / name)


@pytest.mark.parametrize("lost", ["embed_tokens", "text_model.layers.1.", "text_model."])
def test_weights_that_do_not_fit_their_config_are_refused(lost, command, photos, tmp_path):
    tiny.write(tmp_path, {name: x for name, x in tiny.TENSORS.items() if lost not in name})
    assert "that its config.json describes" in command(photos[0], model=tmp_path, status=2)


@pytest.mark.slow
def test_a_folder_stands_for_its_photos(command, photos, tmp_path):
    assert command(photos[0].parent) == command(*photos)
    assert "holds nothing to caption" in command(tmp_path, status=2)


def test_a_tidied_text_is_as_likely_as_all_its_wordings_together():
    filled, bare = Sentence("A shoe is shown in the image.", 0.2), Sentence("A shoe.", 0.1)
    tidied = pretrained._tidied([filled, filled, bare, Sentence("A boot.", 0.05)])
    assert [each.text for each in tidied] == ["A shoe."] * 3 + ["A boot."]
    assert [each.probability for each in tidied] == pytest.approx([0.3, 0.3, 0.3, 0.05])
