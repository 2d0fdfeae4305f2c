"""Scores the pretrained captioner with no training, plain and with group contrast.

python experiments/pretrained.py FLICKR8K --photos 200
python experiments/pretrained.py products.csv --groups groups.json

Contrast finds look-alikes from the images alone, among all the photos or within each given group.
Without given groups, the scores use those look-alikes too.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from jaxcap import load_pretrained
from jaxcap.base.allocator import keep_freed_memory
from jaxcap.batches.search import nearest_neighbours
from jaxcap.config.loading import with_values
from jaxcap.datasets import read_dataset
from jaxcap.features.store import Store, key_of
from jaxcap.inference.judge import Judge
from jaxcap.metrics import score_in_detail
from jaxcap.metrics.image_text import Embedders
from jaxcap.metrics.names import NEED_JUDGE, SCORED_NEIGHBOURS

RESAMPLES = 10_000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--photos", type=int, help="take only the first so many")
    parser.add_argument("--groups", type=Path, help="also score self-retrieval within these")
    parser.add_argument("--model")
    parser.add_argument("--out", type=Path, help="a JSON file for the captions")
    arguments = parser.parse_args()
    keep_freed_memory()

    dataset = read_dataset(arguments.data)
    examples = [e for e in dataset.examples if e.split == arguments.split][: arguments.photos]
    ids = [example.id for example in examples]
    files = {example.id: dataset.folder / example.images[0] for example in examples}
    model = load_pretrained(arguments.model).model
    entries = [entry for (entry,) in model.source.open_files(list(files.values()))]
    features = Store(key_of(model.source)).get(model.source, entries).features
    rows = np.arange(len(ids))[:, None]
    nearest = nearest_neighbours(features.means(range(len(ids))), SCORED_NEIGHBOURS)
    groups = {id_: [ids[other] for other in own] for id_, own in zip(ids, nearest, strict=True)}

    candidates, seen = model.propose(features, rows[:, None]), model.groups(rows, nearest)
    chosen = {"contrast": model.choose(candidates, seen)}
    metrics, embedders = ["cider", "dis_word_rate", "caption_length"], None
    if arguments.groups:
        groups, judge = json.loads(arguments.groups.read_text()), Judge()
        given = model.groups(rows, np.array([list(map(ids.index, groups[id_])) for id_ in ids]))
        chosen["contrast within each group"] = model.choose(candidates, given)
        metrics += NEED_JUDGE
        embedders = Embedders(lambda own: judge.photos([files[id_] for id_ in own]), judge.captions)
    model.config = with_values(model.config, {"decode.distinctiveness": 0})
    chosen = {"plain": model.choose(candidates, seen), **chosen}
    chosen["greedy"] = model.choose([own[:1] for own in candidates], seen)

    captions = {
        name: {id_: sentence.text for id_, sentence in zip(ids, own, strict=True)}
        for name, own in chosen.items()
    }
    if arguments.out:
        arguments.out.write_text(json.dumps(captions, indent=1))
    references, plain = {example.id: example.captions for example in examples}, None
    for name, own in captions.items():
        scores = score_in_detail(
            own, references, metrics=metrics, groups=groups, per_example=True, embedders=embedders
        )
        plain = plain or scores
        repeated = sum(any(own[id_] == own[other] for other in groups[id_]) for id_ in ids)
        print(f"{name}: {repeated} of {len(ids)} captions equal one of their group's")
        for metric in metrics:
            print(f"  {metric:18}{scores.total[metric]:7.1f}   {gain(scores, plain, metric)}")


def gain(scores, plain, metric):
    """The mean difference from the plain captions, with its paired 95% bootstrap interval."""
    pairs = [
        own[metric] - plain.per_example[id_][metric]
        for id_, own in scores.per_example.items()
        if own.get(metric) is not None
    ]
    means = np.random.default_rng(0).choice(pairs, (RESAMPLES, len(pairs))).mean(1)
    return "{:+.1f} [{:+.1f}, {:+.1f}]".format(np.mean(pairs), *np.percentile(means, [2.5, 97.5]))


if __name__ == "__main__":
    main()
