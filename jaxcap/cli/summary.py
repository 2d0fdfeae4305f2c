"""What `jaxcap train` prints at its end: examples, scores and a command to try."""

import shlex
import shutil
import sys
from pathlib import Path

from jaxcap.cli.tables import format_scores
from jaxcap.data.preparation import source_folder
from jaxcap.datasets import read_dataset
from jaxcap.files import read_json
from jaxcap.models.registry import is_retrieval
from jaxcap.runs.run import Run

_EXAMPLES_SHOWN = 6


def format_summary(run: Run) -> str:
    dataset = read_dataset(source_folder(run.config.data))
    scores_file = run.path / "metrics.json"
    scores = read_json(scores_file) if scores_file.exists() else {}
    split = next((name for name in ("test", "val") if name in scores), "train")
    if is_retrieval(run.config.model.name):
        recalls = (
            [f"Recalls on the {split} split:", "", format_scores(scores[split]), ""]
            if scores
            else []
        )
        return "\n".join([*recalls, f"To train on its groups, add data.groups={run.path}"])
    examples = [e for e in dataset.examples if e.split == split and e.captions][:_EXAMPLES_SHOWN]

    lines = []
    if split != "train":
        results = read_json(run.path / "predictions" / f"{split}.json")
        predictions = {str(result["image_id"]): result["caption"] for result in results}
        lines += [f"The first {split} captions:", ""]
        for example in examples:
            lines += [
                example.id,
                f"  model: {predictions[example.id]}",
                f"  truth: {' '.join(example.captions[0].split())}",
            ]
        is_generated = (dataset.folder / "generator.json").exists()
        generated = " (generated scenes, not CLEVR-DC)" if is_generated else ""
        lines += ["", f"Scores on the {split} split{generated}, at step {run.step}:", ""]
        lines += [format_scores(scores[split]), ""]
    images = [str(dataset.folder / name) for name in examples[0].images]
    command = shlex.join([*_program(), "caption", "--run", str(run.path), *images])
    return "\n".join([*lines, "Try it on your own images:", "", f"  {command}"])


def _program() -> list[str]:
    """How to start this installation, whose environment may not be activated."""
    python, found = Path(sys.executable), shutil.which("jaxcap")
    if found and Path(found).parent == python.parent:
        return ["jaxcap"]
    if python.parent.is_relative_to(Path.cwd()) and python.parent != Path.cwd():
        python = python.relative_to(Path.cwd())
    return [str(python), "-m", "jaxcap"]
