"""Scores `jaxcap compare`, or one of its two baselines.

python experiments/compare_calibration.py DATA
python experiments/compare.py DATA [--method sift | language_model] [--sets NAME...] [--every N]

Each real pair gets the calibration that was fitted without its fold. `--shipped` gives it the one
that users get, which has seen it, and needs no fitting first. The generated pairs have another seed
than those of the calibration. Two places, as an answer, count as wrong.

Shown both photos of every ninth camera and CLEVR-Change pair, SmolVLM alone (`language_model`)
noticed 1 of the 11 changes.
"""

import argparse
import functools
import json
import re
from pathlib import Path

import compare_baselines
import compare_pairs
import numpy as np
from compare_calibration import HELD_OUT

from jaxcap.base.allocator import keep_freed_memory
from jaxcap.features.finder import ChangeFinder
from jaxcap.inference.comparer import Comparer
from jaxcap.matching.calibration import Calibration
from jaxcap.text.tokenizer import words_of

SETS = {
    "camera_pairs": compare_pairs.camera_pairs,
    "everyday_pairs": compare_pairs.everyday_pairs,
    "clevr_change": compare_pairs.clevr_change,
    "quickstart_cameras": lambda _: compare_pairs.scenes("quickstart", 300, seed=1),
    "any_cameras": lambda _: compare_pairs.scenes("anywhere", 300, seed=1),
    "copies": compare_pairs.copies,
}
NAMED = ("camera_pairs", "everyday_pairs")
SUBJECTS = {
    "person": "person people man men woman women boy girl lady guy child pedestrian",
    "vehicle": "car vehicle truck van suv sedan bus minivan pickup jeep",
}
# A sentence may place the change "near" something that stayed the same.
LANDMARK = re.compile(r" near .*?(?= moved| changed| (?:at|in|on) the |,|\.$)")
NOT_THINGS = """
    a an the and of on in to at from with is be it there some something other another two place
    left right top bottom middle up down out into next front under behind picture way changed
    small large big piece black white red green blue brown yellow gray grey bright open
"""


@functools.cache
def comparer_for(fold):
    comparer = Comparer()
    comparer.most_named = 1  # The sentence tells only of the first.
    if fold is not None:
        stored = json.loads(HELD_OUT.read_text())[fold]
        comparer.finder = ChangeFinder(Calibration(**{k: np.array(v) for k, v in stored.items()}))
    return comparer


def ours(pair, name):
    comparer = comparer_for(None if name.endswith("cameras") else pair.fold)
    finding = comparer.finder.find(pair.before, pair.after)
    changed = finding.confidence >= comparer.threshold if finding.same_place else None
    answer = {"changed": changed, "confidence": finding.confidence if finding.same_place else 0.5}
    if changed:
        answer["boxes"] = finding.places[0].box_before, finding.places[0].box_after
        answer["kind"] = finding.places[0].kind
    if changed and name in NAMED:
        answer["caption"] = comparer.describe(finding)[1]
    return answer


def box_is_right(box, true_boxes):
    x, y = np.reshape(box, (2, 2)).mean(0)
    area = (box[2] - box[0]) * (box[3] - box[1])
    return any(
        left <= x <= right and top <= y <= bottom and area <= 3 * (right - left) * (bottom - top)
        for left, top, right, bottom in true_boxes
    )


def names_it(caption, about):
    said, wanted = (
        {word.removesuffix("s") for word in set(words_of(text)) - set(NOT_THINGS.split())}
        for text in (caption, SUBJECTS.get(about, about))
    )
    return bool(said & wanted)


def calibration_error(confidences, truths, bins=10):
    """The mean gap between confidence and frequency, over bins of equal width."""
    places = np.minimum(np.multiply(confidences, bins).astype(int), bins - 1)
    return np.abs(np.bincount(places, np.subtract(confidences, truths))).sum() / len(places)


def outcomes(name, pair, answer):
    """Whether the answer is right, in each respect that the pair can test."""
    yield "changed or not", answer["changed"] == pair.changed
    if name not in NAMED:
        yield pair.about or f"changed={pair.changed}", answer["changed"] == pair.changed
    elif pair.changed:
        subject = pair.about if pair.about in SUBJECTS else "a thing of the reference"
        caption = answer.get("caption", "")
        yield f"names {subject}", names_it(caption, pair.about)
        yield f"names {subject} as changed", names_it(LANDMARK.sub("", caption), pair.about)
    if name.endswith("cameras") and pair.changed:
        respect = "a move is told as one" if pair.about == "move" else "no false move"
        yield respect, (answer.get("kind") == "moved") == (pair.about == "move")
    if name == "camera_pairs" and pair.changed:
        boxes = answer.get("boxes")
        yield "first box, in both views", bool(boxes) and all(map(box_is_right, boxes, pair.boxes))


def main():
    methods = {"ours": ours, **compare_baselines.METHODS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--method", choices=methods, default="ours")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--every", type=int, default=1, help="an odd N: take every Nth pair")
    parser.add_argument("--shipped", action="store_true", help="use the shipped calibration")
    parser.add_argument("--out", type=Path, help="a JSON Lines file to add the answers to")
    arguments = parser.parse_args()
    keep_freed_memory()

    beliefs = []
    for name in arguments.sets:
        tallies = {}
        for pair in list(SETS[name](arguments.data))[:: arguments.every]:
            given = pair._replace(fold=None) if arguments.shipped else pair
            answer = methods[arguments.method](given, name)
            beliefs.append((answer.get("confidence", float(bool(answer["changed"]))), pair.changed))
            for respect, is_right in outcomes(name, pair, answer):
                tallies.setdefault(respect, []).append(is_right)
            if arguments.out:
                with arguments.out.open("a") as file:
                    known = {"set": name, "truth": pair.changed, "about": pair.about}
                    print(json.dumps(known | answer), file=file)
        for respect, own in tallies.items():
            print(f"{name}: {respect}: {sum(own)} of {len(own)}, {np.mean(own):.1%}", flush=True)
    print(f"Expected calibration error: {calibration_error(*zip(*beliefs, strict=True)):.3f}")


if __name__ == "__main__":
    main()
