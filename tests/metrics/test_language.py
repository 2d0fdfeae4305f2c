import re
import shutil
import subprocess

import pytest

from jaxcap.base.errors import InputError
from jaxcap.metrics import java, score
from jaxcap.metrics.corpus import language_of
from jaxcap.metrics.java import program_folder

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="needs Java")

ARABIC = ["كلب بني يركض على العشب", "رجل يركب دراجة في الشارع"]
GERMAN = ["ein mann fährt mit dem fahrrad", "zwei hunde spielen auf der wiese"]


@pytest.mark.parametrize(
    "captions",
    [
        [""],
        ["no change"],
        ["a cat", "a dog"],
        ["tiramisu", "gnocchi", "panna cotta", "lasagna", "bruschetta"],
        ["cyan cube", "cyan sphere"],
        ["a jalapeño and a crème brûlée in a café"],
        ["bata men lite black flip flops"],
        [f"photo number {n}" for n in range(999)],
        [f"the {x} cube moved by {'very ' * n}little" for x in ("red", "tan") for n in range(20)]
        + ARABIC[:1],
    ],
)
def test_short_templated_or_borrowed_english_is_english(captions):
    assert language_of(captions) == "en"


@pytest.mark.parametrize(
    ("captions", "language"),
    [
        (GERMAN, "de"),
        (["roter würfel", "blaue kugel"] * 999, "de"),
        (["un chat noir dort", "un chien blanc court sur la plage"], "fr"),
        (["un perro corre por el parque", "una mujer come una manzana"], "es"),
        (["чёрная собака бежит по зелёной траве", "мужчина едет на велосипеде"], "ru"),
        (["pies biegnie po trawie"], "pl"),
        (["一 只 狗 在 草 地 上 奔 跑"], "zh"),
        (ARABIC, "ar"),
    ],
)
def test_other_languages_are_recognised(captions, language):
    assert language_of(captions) == language


def test_a_mixture_of_scripts_is_not_english():
    english = [f"the {x} is sitting with the children" for x in ("dog", "cat", "old woman")]
    assert language_of([*english, "كلب"]) != "en"


@needs_java
def test_unrelated_arabic_scores_nothing(notes):
    found = score(dict(enumerate(ARABIC[::-1])), dict(enumerate(ARABIC)), metrics=["meteor"])
    assert found == {"meteor": 0}
    assert "mode for 'other', with exact matches" in notes.text


@needs_java
@pytest.mark.parametrize(
    ("language", "caption", "reference"),
    [
        ("de", "auf der wiese spielt ein hund", "zwei hunde spielen auf der grünen wiese"),
        ("fr", "sur la plage un chien court", "des chiens courent sur la belle plage"),
        ("es", "en el parque corre un perro", "dos perros corren en el gran parque"),
        ("cs", "na louce běží pes", "hnědý pes běží na velké louce"),
        ("ru", "по траве бежит собака", "две собаки бегут по зелёной траве"),
        ("zh", "草 地 上 有 狗", "一 只 狗 在 草 地 上"),
    ],
)
def test_each_mode_gives_the_jars_own_score(tmp_path, language, caption, reference):
    pairs = {"test": [caption, reference], "reference": [reference, reference]}
    for name, lines in pairs.items():
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    jar = ["java", "-Dfile.encoding=UTF-8", "-jar", program_folder("meteor") / "meteor-1.5.jar"]
    options = ["-l", language.replace("zh", "other")]
    options += ["-m", "exact" if language in ("cs", "zh") else "exact stem"]
    printed = subprocess.check_output([*jar, *pairs, *options], cwd=tmp_path, text=True)
    expected = 100 * float(re.search(r"Final score:\s+(\S+)", printed)[1])
    found = java.meteor(pairs["test"], [[reference]] * 2, language)
    assert found.total() == pytest.approx(expected)


def test_spice_does_not_parse_another_language_as_english(fake_java, monkeypatch, notes):
    fake_java("11")
    monkeypatch.setattr("jaxcap.metrics.names.spice_obstacle", lambda: None)
    captions = dict(enumerate(GERMAN))
    assert "spice" not in score(captions, captions)
    assert "Leaving out SPICE. SPICE parses only English" in notes.text
    with pytest.raises(InputError, match="only English"):
        score(captions, captions, metrics=["spice"])
