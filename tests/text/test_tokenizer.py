import json
import random
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from jaxcap import score
from jaxcap.text.tokenizer import tokenize, treebank_tokens
from jaxcap.text.unspaced import has_unspaced

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="needs Java")

AWKWARD = {
    "": "",
    " . ": "",
    "A man, a dog, and a cat.": "a man a dog and a cat",
    "He can't, won't and shouldn't've.": "he ca n't wo n't and should n't 've",
    "I'm sure they'll say we're late": "i 'm sure they 'll say we 're late",
    "You cannot see it, but it's gonna rain": "you can not see it but it 's gon na rain",
    "The DOG'S bone and the boys' ball": "the dog 's bone and the boys ball",
    "It’s the cat’s toy, isn’t it?": "it 's the cat 's toy is n't it",
    "a dog 's toy is n't here .": "a dog 's toy is n't here",
    "O'Neil plays rock'n'roll at 5 o'clock": "o'neil plays rock 'n' roll at 5 o'clock",
    "'Tis a '90s car, y'all, get 'em ma'am": "'t is a '90s car y' all get 'em ma'am",
    "A 3-year-old's black-and-white T-shirt": "a 3-year-old 's black-and-white t-shirt",
    "a dog--a big one - runs — fast…": "a dog a big one runs fast",
    "a 3.5-inch U.S.-made disk": "a 3.5-inch u.s.-made disk",
    "Mr. Lee of St. Paul Ave. at 5 p.m.": "mr. lee of st. paul ave. at 5 p.m.",
    "cups, plates, etc.": "cups plates etc.",
    "Bus No. 5 says no. It waits": "bus no. 5 says no it waits",
    "a car wash. in Wash.": "a car wash in wash.",
    "J. Doe has plan B. The rest have C.": "j. doe has plan b the rest have c",
    "a dog.A cat., a bird": "a dog.a cat. a bird",
    "1,000 cows, -5.5kg and .5% at 12:30pm": "1,000 cows -5.5 kg and .5 % at 12:30 pm",
    "$5.50, £3, €2 or 9¢ for #1": "$ 5.50 # 3 $ 2 or 9 cents for # 1",
    "1 1/2 pies, ½ a cake, 4 m² on 10/12/2014": "1\xa01/2 pies 1/2 a cake 4 m ² on 10/12/2014",
    "Call (555) 123-4567": "call -lrb-555-rrb-\xa0123-4567",
    "a (red) [big] {old} bus": "a -lrb- red -rrb- -lsb- big -rsb- -lcb- old -rcb- bus",
    """a "stop" 'sign' “and” «more» ``of'' it""": "a stop sign and more of it",
    "“It says ‘go’”": "it says go '''",
    "a red/white b&w AT&T ad &amp; more w/ C++": "a red/white b & w at&t ad & more w / c++",
    "What?! Wow!! Nice :) ...": "what ?! wow !! nice :-rrb-",
    "<start> a <unk> ||| b_c": "<start> a <unk> | | | b_c",
    "www.example.org/a-b, me@example.org or #tag": "www.example.org/a-b me@example.org or #tag",
    "the file 1.jpg is open": "the file 1.jpg is open",
    "Ein Café in der STRAẞE, nai\u0308ve": "ein café in der straße nai\u0308ve",
    "a basket\xadball\u200bhoop 😀 ❤": "a basketball hoop ❤",
    "Собака бежит, ΟΔΟΣ": "собака бежит οδος",
    "一只狗在跑。犬、猫！": "一只狗在跑 。 犬 、 猫 ！",
    "कुत्ता दौड़ता है। كلب يجري สุนัขวิ่ง": "कुत्ता दौड़ता है । كلب يجري สุนัขวิ่ง",
    "  two\nlines\tand a tab ": "two lines and a tab",
}


def tokenize_with_java(captions):
    # Java reads all captions as one text, so give each the same next line.
    tokenized = PTBTokenizer().tokenize(
        {row: [{"caption": text}, {"caption": "A dog"}] for row, text in enumerate(captions)}
    )
    return [tokenized[row][0] for row in range(len(captions))]


def disagreements(captions, tokenize=tokenize):
    expected = zip(captions, tokenize_with_java(captions), strict=True)
    return [caption for caption, tokens in expected if " ".join(tokenize(caption)) != tokens]


@pytest.mark.parametrize(("caption", "expected"), AWKWARD.items())
def test_awkward_sentences(caption, expected):
    assert treebank_tokens(caption) == (expected.split(" ") if expected else [])
    assert has_unspaced(caption) or tokenize(caption) == treebank_tokens(caption)


@needs_java
def test_java_gives_the_tokens_expected_of_the_awkward_sentences():
    assert tokenize_with_java(list(AWKWARD)) == list(AWKWARD.values())


@needs_java
def test_agrees_with_java_on_shuffled_awkward_words():
    generator = random.Random(0)
    words = " ".join(AWKWARD).split()
    endings = [*[""] * 12, *".,;:!?'\")-/”…"]
    captions = [
        " ".join(word + generator.choice(endings) for word in generator.choices(words, k=5))
        for _ in range(3000)
    ]
    assert len(disagreements(captions, treebank_tokens)) <= len(captions) / 1000


def read_captions(path):
    if path.name == "Flickr8k.token.txt":
        return [line.split("\t")[1] for line in path.read_text().splitlines()]
    value = json.loads(path.read_text())
    if path.parent.name == "tokens":
        return [" ".join(tokens) for tokens in value]
    records = value["annotations"] if isinstance(value, dict) else value
    return [text for record in records for text in record.get("sentences", [record.get("caption")])]


@pytest.mark.slow
@needs_java
@pytest.mark.parametrize(
    "patterns",
    [
        ["coco/*_references.json", "coco/*_results.json"],
        ["coco_mini/annotations/captions_*.json"],
        ["flickr8k/Flickr8k.token.txt"],
        ["levir_cc/tokens/*.txt"],
        ["spot_the_diff/*/*.json"],
    ],
    ids=lambda patterns: patterns[0].split("/")[0],
)
def test_agrees_with_java_on_real_captions(shared_data, patterns):
    paths = [path for pattern in patterns for path in shared_data.glob(pattern)]
    captions = [caption for path in paths for caption in read_captions(path)]
    assert captions
    assert disagreements(captions) == []


@pytest.mark.parametrize("separator", ["\r", "\r\n", "\v", "\f", "\x85", "\u2028", "\u2029"])
def test_every_line_break_is_a_space(separator):
    assert tokenize(f"a dog{separator}runs.{separator}") == ["a", "dog", "runs"]


def test_a_long_text_without_spaces_loses_nothing():
    assert treebank_tokens("狗，" * 2000) == ["狗", "，"] * 2000
    assert tokenize("狗，" * 2000) == ["狗"] * 2000


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("一只狗在跑。", "一 只 狗 在 跑"),
        ("3只 T-Shirt，𠮷！", "3 只 t-shirt 𠮷"),
        ("犬がボールを追う、ｶﾞﾑ", "犬 が ボ ー ル を 追 う ｶﾞ ﾑ"),
        ("แมวดำวิ่งเร็ว", "แม ว ดำ วิ่ ง เร็ ว"),
        ("개가 달린다！", "개가 달린다 ！"),
    ],
)
def test_only_scripts_without_spaces_are_split_by_characters(caption, expected):
    assert tokenize(caption) == expected.split()


def test_unrelated_chinese_sentences_score_nothing_and_related_ones_do():
    def bleu(caption):
        return score({1: caption}, {1: ["黑狗跑过草地。"]}, metrics=["bleu_1"])["bleu_1"]

    assert bleu("女孩正在读书。") < 0.01
    assert bleu("白狗跑过雪地。") == pytest.approx(100 * 4 / 6)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.text(st.characters() | st.sampled_from("an't .-1/2<>@\n")))
def test_any_text_gives_tokens_that_fit_on_one_line(text):
    tokens = tokenize(text)
    assert all(token.splitlines() == [token] and " " not in token for token in tokens)
