"""Times `jaxcap score` against pycocoevalcap, and on ten times the captions.

    python experiments/benchmark_scoring.py REFERENCES.json GROUPS.json

Each image's first reference serves as its prediction. Every figure is of a whole process, start-up
included, and the best of a few. Needs Linux, and Java for pycocoevalcap's tokenizer.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

METRICS = "cider,cider_btw,cider_rank,dis_word_rate"


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    scores: dict[str, float]


def write_inputs(folder: Path, references: Path, groups: Path, copies: int) -> None:
    """Writes the data `copies` times over. Each copy has its own words, so its n-grams are new."""
    annotations = json.loads(references.read_bytes())["annotations"]
    similar = json.loads(groups.read_bytes())
    records, all_groups = [], {}
    predictions: dict[str, str] = {}
    for copy in range(copies):
        for annotation in annotations:
            image = f"{copy}-{annotation['image_id']}"
            caption = annotation["caption"].replace("e", "e" + "x" * copy)
            records.append({"image_id": image, "caption": caption})
            predictions.setdefault(image, caption)
        for image, group in similar.items():
            all_groups[f"{copy}-{image}"] = [f"{copy}-{member}" for member in group]
    files = {"references": records, "predictions": predictions, "groups": all_groups}
    for name, value in files.items():
        (folder / f"{name}.json").write_text(json.dumps(value))


def score_with_pycocoevalcap(folder: Path) -> dict[str, float]:
    """pycocoevalcap's share of the work: tokens, then CIDEr against each place in the groups."""
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    records, predictions, groups = (
        json.loads((folder / f"{name}.json").read_bytes())
        for name in ("references", "predictions", "groups")
    )
    by_image: dict[str, list[dict[str, str]]] = {}
    for record in records:
        by_image.setdefault(record["image_id"], []).append(record)
    references = PTBTokenizer().tokenize(by_image)
    captions = PTBTokenizer().tokenize({i: [{"caption": text}] for i, text in predictions.items()})
    cider, _ = Cider().compute_score(references, captions)
    for place in range(min(map(len, groups.values()))):
        Cider().compute_score({i: references[groups[i][place]] for i in references}, captions)
    return {"cider": 100 * cider}


def run(command: list[str]) -> Run:
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, json.loads(output))


def best_of(repeats: int, command: list[str]) -> Run:
    return min((run(command) for _ in range(repeats)), key=lambda result: result.seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("references", type=Path, help="captions in COCO's format")
    parser.add_argument("groups", type=Path, help="{id: [similar ids]}")
    parser.add_argument("--repeats", type=int, default=3)
    # A child inherits its parent's peak memory, so all heavy work is done in children.
    parser.add_argument("--step", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.step:
        step, folder = arguments.step
        if step == "peer":
            print(json.dumps(score_with_pycocoevalcap(Path(folder))))
        else:
            write_inputs(Path(folder), arguments.references, arguments.groups, copies=int(step))
            print("{}")
        return

    this = [__file__, str(arguments.references), str(arguments.groups), "--step"]
    with tempfile.TemporaryDirectory() as folder:
        jaxcap = ["-m", "jaxcap", "score", "--json", "--metrics", METRICS]
        jaxcap += [f"--{n}={folder}/{n}.json" for n in ("predictions", "references", "groups")]
        run([*this, "1", folder])
        peer = best_of(arguments.repeats, [*this, "peer", folder])
        ours = best_of(arguments.repeats, jaxcap)
        run([*this, "10", folder])
        tenfold = best_of(arguments.repeats, jaxcap)

    print("| Scorer | Time | CPU time | Peak memory | CIDEr |\n|---|---|---|---|---|")
    rows = {"pycocoevalcap": peer, "jaxcap": ours, "jaxcap, ten times the captions": tenfold}
    for name, result in rows.items():
        print(
            f"| {name} | {result.seconds:.2f} s | {result.cpu_seconds:.2f} s "
            f"| {result.megabytes:.0f} MB | {result.scores['cider']:.4f} |"
        )
    print(
        f"\njaxcap is {peer.seconds / ours.seconds:.1f} times as fast. Ten times the captions take "
        f"{tenfold.seconds / ours.seconds:.1f} times the time and "
        f"{tenfold.megabytes / ours.megabytes:.1f} times the memory."
    )


if __name__ == "__main__":
    main()
