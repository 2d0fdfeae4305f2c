"""From the models' folders to a study's page and key."""

import logging
from collections.abc import Sequence
from pathlib import Path

from jaxcap.errors import InputError
from jaxcap.files import exists, write_text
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
) -> Path:
    """Writes the page and the key into `out`, and returns the page's path."""
    page_file, key_file = out / "study.html", out / "key.json"
    if out.suffix.lower() in (".html", ".htm") or (exists(out) and not out.is_dir()):
        raise InputError(f"--out {out} names a file. Name a folder for the page and its key.")
    _refuse_to_replace(key_file, page_file)

    named = sources.name_folders(models)
    folders = list(named.values())
    captions = {name: sources.stored_captions(folder, split) for name, folder in named.items()}
    key = draw_study(captions, sources.shared_groups(folders, split, groups), questions, seed)
    ids = [id_ for question in key.questions for id_ in question.photos]
    page = render_page(key, sources.find_photos(ids, folders, split, data))

    _refuse_to_replace(key_file, page_file)  # Reading the photos takes a while.
    key.save(key_file, split=split, seed=seed)
    try:
        write_text(page_file, page)
    except BaseException:
        key_file.unlink()  # It would stand in the way of the next try.
        raise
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
            f"{file} exists, and answers that are on their way may need it. Choose a new --out."
        )
