"""Times the papers' steps and the pretrained captioner at their real sizes, on random data.

    python experiments/benchmark.py [--json] [--precision bfloat16] [--only duda_step,m2_beam]

It needs no data and no TensorFlow, and uses one device. `docs/speed.md` has the results.
"""

import argparse
import contextlib
import json
import math
import multiprocessing
import os
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from threading import Barrier, BrokenBarrierError, Lock
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # Runs without being installed.

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np

from experiments import random_smolvlm
from jaxcap import load_config
from jaxcap.base.allocator import keep_freed_memory
from jaxcap.batches.sampler import Sampler
from jaxcap.config.registry import build_captioner
from jaxcap.datasets import Example
from jaxcap.devices import parallel
from jaxcap.features.grids import Features
from jaxcap.features.split import Split
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.inference.caption_model import CaptionModel
from jaxcap.models.captioner import join_params
from jaxcap.text.vocabulary import FIRST_WORD, Vocabulary
from jaxcap.training.captioning import CrossEntropyObjective
from jaxcap.training.optimizer import make_optimizer
from jaxcap.training.self_critical import SelfCriticalObjective
from jaxcap.training.step import TrainState, make_train_step

_SPAWN = multiprocessing.get_context("spawn")
_SECONDS_TO_WAIT = 150


class Work(NamedTuple):
    config: str
    examples: int
    captions: int  # Of each example. With none, its photo is only read.
    features: tuple[int, ...]  # Of one example: images, rows, columns, channels.
    vocabulary: int
    tokens: int  # Of every caption, with its end token. None is shorter, so none is padded.
    trains: bool = True


_PAIRS, _PHOTOS = ((2, 14, 14, 1024), 76, 23), ((1, 50, 1, 2048), 10_201, 20)
_SMOLVLM, _TILES = "pretrained/photos", ((1, 8, 8, 576), random_smolvlm.VOCABULARY, 23)
WORKS = {
    "smolvlm_tower": Work(_SMOLVLM, 48, 0, *_TILES, trains=False),  # With decoding 12 megapixels.
    "smolvlm_candidates": Work(_SMOLVLM, 16, 16, *_TILES, trains=False),
    "smolvlm_step": Work(_SMOLVLM, 8, 2, *_TILES),
    "duda_step": Work("clevr_dc/duda", 128, 1, *_PAIRS),
    "vacc_step": Work("clevr_dc/vacc", 128, 1, *_PAIRS),
    "m2_xe_step": Work("coco/m2", 50, 1, *_PHOTOS),
    "m2_xe_shared_step": Work("coco/m2", 10, 5, *_PHOTOS),
    "m2_scst_step": Work("coco/m2_scst", 10, 5, *_PHOTOS),
    "m2_beam": Work("coco/m2", 10, 5, *_PHOTOS, trains=False),
    "transformer_step": Work("coco/transformer", 48, 1, *_PHOTOS),
    "gdiscap_step": Work("coco/gdiscap", 48, 1, *_PHOTOS),
}


class Job(NamedTuple):
    run: Callable[[], Any]  # Starts the work once, and returns something to wait for.
    count_operations: Callable[[], int]


class Result(NamedTuple):
    seconds: float
    compile_seconds: float
    peak_bytes: int
    operations: int  # Of its matrix products, two for each multiplication.


def prepare(work: Work, precision: str, folder: Path) -> Job:
    model, sampler, store = _made_up_data(work, precision, folder)
    if not work.captions:
        return _reading(model, [random_smolvlm.write_photo(folder / "photo.jpg")] * work.examples)
    config = model.config
    is_rewarded = config.train.objective == "self_critical"
    objective = (SelfCriticalObjective if is_rewarded else CrossEntropyObjective)(
        model, sampler, None
    )
    params, frozen = parallel.replicate((objective.init(jax.random.key(0)), objective.frozen()), 1)
    whole = join_params(frozen, params)
    batch = sampler.load(*next(sampler.choices(0)))
    if jax.default_backend() != "cpu":
        batch = batch._replace(features=jax.device_put(batch.features))

    def count_search() -> int:
        def search(params: Any, features: Features) -> jax.Array:
            encoding, keys = model.encode(params, features, 1), jnp.zeros(work.examples)
            return model.search(params, encoding, config.decode, work.captions, keys)

        return operations(jax.make_jaxpr(search)(whole, batch.features).jaxpr, work.tokens)

    def describe() -> None:
        sentences = model.with_params(whole).generate(store, sampler.split.rows[:, None])
        assert max(len(sentence.text.split()) for sentence in sentences) == work.tokens - 1

    if not work.trains:
        return Job(describe, count_search)

    optimizer = make_optimizer(config.train)
    train_step = make_train_step(objective.loss, optimizer, jax.random.key(1), 1)
    moments = jax.jit(optimizer.init)(params)
    state = parallel.replicate(TrainState(np.int32(0), params, moments, frozen), 1)

    def train() -> Any:
        nonlocal state
        completed = objective.complete(state.params, batch, 0)
        if is_rewarded:
            assert (completed.candidates[..., work.tokens - 2] >= FIRST_WORD).any()
        state, _ = train_step(state, completed)
        return state

    def count_training() -> int:
        step = jax.make_jaxpr(train_step)(state, objective.complete(state.params, batch, 0))
        return operations(step.jaxpr) + (count_search() if is_rewarded else 0)

    return Job(train, count_training)


def _reading(model: CaptionModel, photos: list[Path]) -> Job:
    def count() -> int:
        tower = model.source.backbone
        pixels = np.zeros((len(photos), tower.side, tower.side, 3), np.uint8)
        return operations(jax.make_jaxpr(tower.apply)(tower.params, pixels).jaxpr)

    return Job(lambda: model.read(photos), count)


def _made_up_data(
    work: Work, precision: str, folder: Path
) -> tuple[CaptionModel, Sampler, Features]:
    overrides = {
        "train.batch_size": work.examples,
        "train.captions_per_example": work.captions or 1,
        "train.precision": precision,
        "data.max_caption_length": work.tokens - 1,
        "decode.max_length": work.tokens - 1,
        "decode.batch_size": work.examples,
    }
    if work.config == _SMOLVLM:
        overrides["features.backbone"] = random_smolvlm.write_checkpoint(folder)
    config = load_config(work.config, overrides)
    rng, (images, *grid, channels) = np.random.default_rng(0), work.features
    words = [f"w{number}" for number in range(work.vocabulary - FIRST_WORD)]
    vocabulary = build_captioner(config).tokenizer if work.config == _SMOLVLM else Vocabulary(words)
    texts = rng.choice(words, (work.examples, 5, work.tokens - 1))
    examples = [Example(str(i), "train", (), tuple(map(" ".join, t))) for i, t in enumerate(texts)]
    values = rng.standard_normal((work.examples * images, *grid, channels), np.float32)
    store = Features.whole(values.astype(np.float16))
    rows = np.arange(len(values)).reshape(-1, images)
    split = Split("train", examples, rows, store.pooled()[rows[:, 0]])
    model = CaptionModel(config, vocabulary, FeatureStatistics.measure([values[:4]]))
    return model, Sampler(config, split, store, vocabulary), store


def products(jaxpr: Any, loops: int = 1, times: int = 1) -> Iterator[tuple[set[str], int]]:
    """The types and the operations of each product, if `while` loops run `loops` times."""
    for equation in jaxpr.eqns:
        name, params = equation.primitive.name, equation.params
        if name in ("dot_general", "conv_general_dilated"):
            left, right = (variable.aval for variable in equation.invars)
            if name == "dot_general":
                terms = math.prod(left.shape[axis] for axis in params["dimension_numbers"][0][0])
            else:
                terms = right.size // right.shape[params["dimension_numbers"].rhs_spec[0]]
            count = 2 * terms * equation.outvars[0].aval.size * times
            yield {left.dtype.name, right.dtype.name}, count
        repeats = {"scan": params.get("length"), "while": loops}.get(name, 1)
        inner = list(jax.extend.core.jaxprs_in_params(params))
        for body in inner[:1] if name == "cond" else inner:
            yield from products(body, loops, times * repeats)


def operations(jaxpr: Any, loops: int = 1) -> int:
    return sum(count for _, count in products(jaxpr, loops))


def median_seconds(run: Callable[[], Any], rounds: int = 3) -> float:
    """Of work that is warm. Short work is queued many times in a round, as in training."""
    calls = math.ceil(0.3 / _seconds(run, 1))
    return statistics.median(_seconds(run, calls) for _ in range(rounds))


def _seconds(run: Callable[[], Any], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        last = run()
    jax.block_until_ready(last)
    return (time.perf_counter() - start) / calls


def peak_bytes() -> int:
    """Of the accelerator, or else of this process."""
    if stats := jax.local_devices()[0].memory_stats():
        return stats["peak_bytes_in_use"]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


def measure(work: Work, precision: str, all_compiled: Barrier, turn: Lock) -> Result:
    jax.config.update("jax_enable_compilation_cache", False)
    with tempfile.TemporaryDirectory() as folder:
        try:
            job = prepare(work, precision, Path(folder))
            first = _seconds(job.run, 1)
        finally:
            with contextlib.suppress(BrokenBarrierError):  # One slow row must not cost the others.
                all_compiled.wait(_SECONDS_TO_WAIT)
        with turn:
            seconds = median_seconds(job.run)
            return Result(seconds, first - seconds, peak_bytes(), job.count_operations())


def product_rate(precision: str) -> tuple[str, float]:
    """The device's name, and its operations per second on large square matrices."""
    size = 2048 if jax.default_backend() == "cpu" else 8192
    matrix = jax.random.normal(jax.random.key(0), (size, size), precision)
    multiply = jax.jit(jnp.matmul)
    multiply(matrix, matrix).block_until_ready()
    seconds = median_seconds(lambda: multiply(matrix, matrix), rounds=5)
    return jax.local_devices()[0].device_kind, 2 * size**3 / seconds


def measure_all(names: list[str], precision: str, together: int) -> Iterator[tuple[str, Result]]:
    """Compiles `together` rows at once, and then times them one by one."""
    with _SPAWN.Manager() as manager:
        for start in range(0, len(names), together):
            group = names[start : start + together]
            shared = precision, manager.Barrier(len(group)), manager.Lock()
            with _processes(len(group)) as pool:
                rows = {pool.submit(measure, WORKS[name], *shared): name for name in group}
                yield from ((rows[row], row.result()) for row in as_completed(rows))


def _processes(count: int) -> ProcessPoolExecutor:
    """New ones keep one row's memory out of another's peak."""
    return ProcessPoolExecutor(count, _SPAWN, keep_freed_memory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--json", action="store_true", help="print only the seconds, as JSON")
    parser.add_argument("--precision", choices=["float32", "bfloat16"], default="float32")
    parser.add_argument("--only", default=",".join(WORKS), metavar="ROWS", help="%(default)s")
    parser.add_argument("--together", type=int, default=1, help="rows that compile at once")
    options = parser.parse_args()
    if options.together > 1:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    names = options.only.split(",")
    if unknown := set(names) - set(WORKS):
        parser.error(f"there is no row {min(unknown)!r}. Choose among {', '.join(WORKS)}.")

    if options.precision != "float32":  # Captioning is always in float32.
        names = [name for name in names if WORKS[name].trains]
    results = measure_all(names, options.precision, max(options.together, 1))
    if options.json:
        print(json.dumps({name: result.seconds for name, result in results}))
        return
    with _processes(1) as pool:
        device, rate = pool.submit(product_rate, options.precision).result()
    print(f"jax {jax.__version__}, {device}, {options.precision}: {rate / 1e9:,.0f} GFLOP/s\n")
    print(f"{'Work':18} {'Seconds':>8} {'Compile, s':>11} {'Peak, GiB':>10} {'GFLOP':>6} Of rate")
    for name, (seconds, compiling, peak, count) in results:
        print(
            f"{name:18} {seconds:8.4f} {compiling:11.1f} {peak / 2**30:10.1f} "
            f"{count / 1e9:6.0f} {count / seconds / rate:7.0%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
