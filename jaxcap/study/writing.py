"""From the models' folders to a study's page and key."""

import logging
from collections.abc import Sequence
from pathlib import Path

from jaxcap.base.errors import InputError
from jaxcap.base.files import PathLike, exists, replacing, write_text
from jaxcap.base.outputs import Outputs
from jaxcap.study import sources
from jaxcap.study.design import draw_study
from jaxcap.study.page import render_page

logger = logging.getLogger(__name__)


def write_study(
    models: Sequence[str],
    out: Path,
    *,
    questions: int,
    seed: int,
    split: str,
    data: str | None = None,
    groups: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Writes the page and the key into `out`, and returns the page's path."""
    page_file, key_file = out / "study.html", out / "key.json"
    if out.suffix.lower() in (".html", ".htm") or (exists(out) and not out.is_dir()):
        raise InputError(f"--out {out} names a file. Name a folder for the page and its key.")
    named = sources.name_folders(models)
    folders = list(named.values())
    # Stricter than the rule for outputs: even a study's own, unedited key may still be needed.
    kept = () if overwrite else (key_file, page_file)
    _refuse_to_replace(*kept)
    inputs: list[PathLike] = [*folders, *filter(None, (data, groups))]
    outputs = Outputs("study", [key_file, page_file], inputs=inputs, overwrite=overwrite)

    captions = {name: sources.stored_captions(folder, split) for name, folder in named.items()}
    key = draw_study(captions, sources.shared_groups(folders, split, groups), questions, seed)
    ids = [id_ for question in key.questions for id_ in question.photos]
    page = render_page(key, sources.find_photos(ids, folders, split, data))

    _refuse_to_replace(*kept)  # Reading the photos takes a while.
    # The large page is drafted first, so that a full disk leaves an earlier key with its page.
    with outputs.writing(), replacing(page_file) as draft:
        write_text(draft, page)
        key.save(key_file, split=split, seed=seed)
    if (drawn := len(key.questions)) < questions:
        logger.warning(
            "The study has %d questions, not %d: every further group repeats a photo.",
            drawn,
            questions,
        )
    logger.info(
        "Send each participant the page and a number: 1, 2, 3 and so on. Keep %s to yourself.",
        key_file,
    )
    return page_file


def _refuse_to_replace(*files: Path) -> None:
    for file in filter(exists, files):
        raise InputError(
            f"{file} exists, and answers that are on their way may need it. Choose a new --out, "
            "or replace it with --overwrite."
        )
