"""One set of test groups for all rows, even if their VSE++ is lost and trained again."""

from pathlib import Path

from jaxcap.features.opening import open_material
from jaxcap.inference.similar_photos import open_similarity
from jaxcap.metrics.names import SCORED_NEIGHBOURS
from jaxcap.runs.folder import RunFolder
from jaxcap.runs.neighbours import KeptGroups
from jaxcap.runs.precedent import RunSplit
from jaxcap.sweeps.planning import Job


def fix_test_groups(job: Job, results: Path) -> None:
    """Gives `job`'s VSE++ stage the groups in `results`, which the first such stage puts there."""
    stage = next((need for need in job.needs if need.key == job.method.get("data.groups")), None)
    if stage is None:
        return
    folder, file = RunFolder(stage.folder), results / "groups" / f"{stage.key}.json"
    if not file.is_file():
        recall = RunSplit(folder, job.config, is_own=True)
        dataset = open_material(job.config, folder.revision_of(job.config), recall=recall).prepare()
        if "test" not in dataset.scorable_splits:
            return
        similarity = open_similarity(stage.folder, dataset)
        neighbours = similarity(dataset.split("test").captioned(), SCORED_NEIGHBOURS)
        KeptGroups(dataset.manifest["annotations"], neighbours.tolist()).save(file)
    KeptGroups.load(file).save(folder.kept_groups_file)
