"""A dataset, runs and answer files written directly. Photo n is a grey of level 10 n."""

import base64
import json
import re
from io import BytesIO

import yaml
from PIL import Image

IDS = [f"secret{number}.png" for number in range(24)]
# Six sets of four, so six questions at the most.
GROUPS = {
    id_: [other for other in IDS[n - n % 4 :][:4] if other != id_] for n, id_ in enumerate(IDS)
}


def write_data(folder):
    folder.mkdir()
    for number, id_ in enumerate(IDS):
        Image.new("L", (16, 12), 10 * number).save(folder / id_)
    rows = "".join(f"{id_},a wall,test\n" for id_ in IDS)
    (folder / "captions.csv").write_text(f"where,caption,split\n{rows}")
    return folder


def write_model(folder, caption="photo {}", data=None, groups=GROUPS):
    """An evaluation's folder or, with `data`, a run. `{}` stands for the photo's number."""
    results = [
        {"image_id": id_, "caption": caption.replace("{}", str(n))} for n, id_ in enumerate(IDS)
    ]
    for kind, value in {"predictions": results, "groups": groups}.items():
        if value:
            (folder / kind).mkdir(parents=True)
            (folder / kind / "test.json").write_text(json.dumps(value))
    if data:
        (folder / "run.json").write_text('{"format_version": 1}')
        config = {"data": {"path": str(data), "columns": {"image": "where", "split": None}}}
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder


def write_answers(file, key, participant=1, answers=None, **changes):
    """By default every answer is right."""
    if answers is None:
        answers = {n: question.target for n, question in enumerate(key.questions, start=1)}
    stored = {
        "format_version": 1,
        "kind": "answers",
        "study": key.study,
        "participant": participant,
        "sitting": f"of {participant}",
        "revision": max(1, len(answers)),
        "answers": answers,
    }
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(stored | changes))
    return file


def embedded(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text())[1])


def picture(address):
    return Image.open(BytesIO(base64.b64decode(address.partition(",")[2])))


def number_of(address):
    return round(picture(address).getpixel((0, 0))[0] / 10)
