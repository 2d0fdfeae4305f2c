import pytest

from jaxcap import InputError
from jaxcap.text.pieces import PieceTokenizer
from tests import tiny_smolvlm as tiny
from tests.backbones import tiny_siglip


@pytest.fixture(scope="module")
def tokenizer(toy_smolvlm):
    return PieceTokenizer(toy_smolvlm / "tokenizer.json")


@pytest.mark.parametrize("text", ["A red wall.", "Größe 3.5, 红色 🙂", *tiny.SPECIAL])
def test_any_caption_is_spelled_without_special_tokens_and_read_back(text, tokenizer):
    ids, special = tokenizer.tokenize(text), tokenizer.special
    assert set(ids).isdisjoint(special.all)
    assert tokenizer.decode([*ids, special.end, *ids, special.pad]) == text


def test_a_caption_is_one_line_that_begins_with_a_space(tokenizer):
    spelled = [tokenizer.spellings[id_] for id_ in tokenizer.tokenize("A\n red\twall. ")]
    assert spelled == [" A", " red", " wall", "."]
    assert tokenizer.tokenize(" \n") == []


def test_a_prompt_adds_no_special_tokens(tokenizer):
    def special(prompt):
        return [id_ for id_ in tokenizer.after_the_image(prompt) if id_ in tokenizer.special.all]

    assert special(" ".join(tiny.SPECIAL)) == special("Hello")
    assert len(tokenizer.special.all) == len(tiny.SPECIAL)


def test_another_models_file_and_a_broken_one_are_refused(tmp_path):
    file = tiny_siglip.write(tmp_path) / "tokenizer.json"
    with pytest.raises(InputError, match="not SmolVLM's tokenizer"):
        PieceTokenizer(file)
    file.write_text("{")
    with pytest.raises(InputError, match="Download it again"):
        PieceTokenizer(file)
