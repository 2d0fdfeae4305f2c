import gzip
import os
import shutil
import socket

import pytest

from jaxcap.base.errors import InputError
from jaxcap.metrics import default_metrics, java, score, score_in_detail
from jaxcap.metrics.java import java_version, program_folder

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="needs Java")

PREDICTIONS = {1: "A cat sits.", 2: "A dog."}
REFERENCES = {1: ["A cat."], 2: ["A brown dog.", "Dogs!"]}


@needs_java
@pytest.mark.slow
def test_published_meteor(shared_data):
    folder = shared_data / "spot_the_diff" / "predictions"
    found = score(
        folder / "ddla_rerun_predfile.json", folder / "ddla_rerun_gtfile.json", metrics=["meteor"]
    )
    assert found["meteor"] == pytest.approx(10.9072, abs=1e-4)


@pytest.mark.slow
@needs_java
def test_meteor_is_not_shifted_by_separators_or_a_decimal_comma(monkeypatch):
    for variable in ["JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS"]:
        monkeypatch.setenv(variable, "-Duser.language=de -Duser.country=DE")
    monkeypatch.setenv("LC_ALL", "de_DE.ISO-8859-1")
    # Each score is that of pycocoevalcap's own wrapper, for the same tokens in an English locale.
    cases = [
        ("a dog ||| runs", ["a dog\nruns ||| fast", "the\tdog"], 41.20062),
        ("", ["a cat"], 0),
        ("a cat", [""], 0),
        ("the big\r\ncafé", ["the big café"], 100),
        (
            "two kids are jumping on a sofa",
            ["a child jumps", "two children jump on the couch"],
            32.43734,
        ),
    ]
    captions, references, expected = zip(*cases, strict=True)
    scores = score_in_detail(
        dict(enumerate(captions)), dict(enumerate(references)), metrics=["meteor"], per_example=True
    )
    assert [own["meteor"] for own in scores.per_example.values()] == pytest.approx(expected)
    assert scores.total["meteor"] == pytest.approx(37.39920)


@needs_java
@pytest.mark.parametrize("name", ["my libs é 100%", "libs: new!"])
def test_meteor_runs_wherever_it_is_installed(monkeypatch, tmp_path, name):
    folder = tmp_path / name
    (folder / "data").mkdir(parents=True)
    shutil.copy(program_folder("meteor") / "meteor-1.5.jar", folder)
    (folder / "data/paraphrase-en.gz").write_bytes(gzip.compress(b"0.5\ncat\ntable\n"))
    monkeypatch.setattr(java, "program_folder", lambda _: folder)
    monkeypatch.setenv("LC_ALL", "C")
    assert score({1: "cat"}, {1: ["table"]}, metrics=["meteor"]) == {"meteor": pytest.approx(60)}


@pytest.mark.parametrize("program", ["sys.exit('no heap space')", ""])
def test_a_java_that_fails_unasked_leaves_the_other_scores(fake_java, notes, program):
    fake_java("17", program)
    scores = score_in_detail(PREDICTIONS, REFERENCES, baseline=PREDICTIONS, intervals=True)
    others = default_metrics(groups=False, changes=False, java=False)
    assert scores.total == scores.baseline == score(PREDICTIONS, REFERENCES, metrics=others)
    assert notes.text.count("Leaving out METEOR.") == 1


def test_without_java_the_defaults_leave_its_metrics_out_and_say_so_once(no_java, notes):
    for _ in range(2):
        assert not {"meteor", "spice"} & set(score(PREDICTIONS, REFERENCES))
    assert notes.text.count("Leaving out METEOR and SPICE") == 1


@pytest.mark.parametrize("metric", ["meteor", "spice"])
def test_without_java_asking_by_name_says_what_to_install(no_java, metric):
    with pytest.raises(InputError, match=r"needs Java 8 .* install"):
        score(PREDICTIONS, REFERENCES, metrics=[metric])


@pytest.mark.parametrize(
    ("banner", "version"), [("1.8.0_392", 8), ("17.0.9", 17), ("21", 21), ("none", None)]
)
def test_java_versions(fake_java, banner, version):
    fake_java(banner)
    assert java_version() == version


def test_a_java_that_is_too_old_is_not_used(fake_java):
    fake_java("1.6.0")
    assert "meteor" not in default_metrics(groups=False, changes=False, java=True)


@pytest.mark.slow
def test_a_java_that_hangs_is_stopped(fake_java, monkeypatch, tmp_path):
    record = tmp_path / "pid"
    fake_java("17", f"pathlib.Path({str(record)!r}).write_text(str(os.getpid())); time.sleep(60)")
    monkeypatch.setattr(java, "_METEOR_SECONDS_TO_START", 2)
    with pytest.raises(InputError, match="did not finish meteor"):
        score(PREDICTIONS, REFERENCES, metrics=["meteor"])
    with pytest.raises(ProcessLookupError):
        os.kill(int(record.read_text()), 0)


@pytest.mark.parametrize(
    ("program", "message"),
    [("sys.exit('no heap space')", "status 1: no heap space"), ("", "scored 0 of 2 captions")],
)
def test_a_java_that_fails_is_reported(fake_java, program, message):
    fake_java("17", program)
    with pytest.raises(InputError, match=message):
        score(PREDICTIONS, REFERENCES, metrics=["meteor"])


@pytest.fixture
def corenlp_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(socket, "socket", lambda *_: pytest.fail("scoring must not download"))
    monkeypatch.setattr(java, "program_folder", lambda _: tmp_path)
    (tmp_path / "lib").mkdir()
    return tmp_path / "lib"


def test_spice_names_its_download_instead_of_starting_it(fake_java, corenlp_folder):
    fake_java("11.0.2")
    assert "spice" not in default_metrics(groups=False, changes=False, java=True)
    with pytest.raises(InputError, match=r"python -m pycocoevalcap\.spice\.get_stanford_models"):
        score(PREDICTIONS, REFERENCES, metrics=["spice"])


def test_spice_results_return_to_their_examples(fake_java, corenlp_folder):
    for name in ["stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar"]:
        (corenlp_folder / name).touch()
    program = """
examples = json.load(open(sys.argv[sys.argv.index('-jar') + 2]))
results = [
    {'image_id': e['image_id'], 'scores': {'All': {'f': len(e['refs']) / len(e['test'].split())}}}
    for e in reversed(examples)
]
pathlib.Path(sys.argv[sys.argv.index('-out') + 1]).write_text(json.dumps(results))
"""
    fake_java("11.0.2", program)
    assert "spice" in default_metrics(groups=False, changes=False, java=True)
    scores = score_in_detail(PREDICTIONS, REFERENCES, metrics=["spice"], per_example=True)
    assert [own["spice"] for own in scores.per_example.values()] == pytest.approx([100 / 3, 100])

    fake_java("17.0.9", program)
    with pytest.raises(InputError, match="Java 8 to 14"):
        score(PREDICTIONS, REFERENCES, metrics=["spice"])


def test_a_damaged_download_of_corenlp_is_named(fake_java, corenlp_folder):
    for name in ["stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar"]:
        (corenlp_folder / name).write_bytes(b"PK\3\4 cut off")
    fake_java("11.0.2", "sys.exit('java.lang.NoClassDefFoundError')")
    with pytest.raises(InputError, match=r"CoreNLP is damaged.*Delete.*get_stanford_models"):
        score(PREDICTIONS, REFERENCES, metrics=["spice"])
