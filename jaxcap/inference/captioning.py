"""What a trained run and the pretrained captioner both offer."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxcap.base.errors import InputError
from jaxcap.base.files import PathLike, as_path, exists
from jaxcap.config import Columns, Config
from jaxcap.inference.bulk import BulkCaptioner
from jaxcap.inference.bulk_input import read_input, shards_in
from jaxcap.inference.bulk_output import BulkOutput, check_output
from jaxcap.inference.caption_model import CaptionModel
from jaxcap.inference.captions import Caption

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)


class Captioning:
    """A subclass has a `config`, a `model`, and the `path` that no output may replace."""

    config: Config
    path: Any
    _overridden: Collection[str] | None = None  # The keys that a run's user has set anew.

    @property
    def model(self) -> CaptionModel:
        raise NotImplementedError

    def caption(self, *images: Any) -> list[Caption]:
        """Describes a before and an after image, or any number of photos.

        Each is a path, a Pillow image, an array or a file's bytes.
        """
        self._check_images(images)
        return self.model.caption(*images)

    def figure(self, *images: Any) -> "Figure":
        """The captions that `caption` gives, drawn with what the model attended to."""
        return self.caption_and_draw(images)[1]

    def caption_and_draw(self, images: Sequence[Any]) -> tuple[list[Caption], "Figure"]:
        from jaxcap.inference.examples import draw_captions

        self._check_images(images)
        self._check_is_single("A figure shows")
        captions = self.model.caption_read(read := self.model.read(images, keep=True))
        texts = [caption.caption for caption in captions]
        # A file of features may hold several images, and has no pixels to show.
        pixels = dict(zip(read.images, images, strict=False))
        return captions, draw_captions(self.model, *read, texts, pixels)

    def caption_all(
        self, table_or_folder: PathLike, out: PathLike, *, overwrite: bool = False
    ) -> list[Caption]:
        """Describes all that a table, a folder or a feature file holds, and writes the file `out`.

        That is `.csv` or `.xlsx`, which keep a table's columns, or `.json` in COCO's results
        format. Called again with the same `out`, it does only what is unfinished or has changed.
        Without `overwrite`, it replaces no file but its own unedited output.

        Returns:
          A caption for each row. One whose file is missing or broken is empty, with an `error`.
        """
        path, out = as_path(table_or_folder), as_path(out)
        check_output(out, path, self.config.data.path)
        if not (exists(path) and shards_in(path)):
            self._check_input(path)
        count = self.model.module.images_per_example
        is_stated = self._overridden is None or "data.images" in self._overridden
        images = self.config.data.images if is_stated else None  # A run's own is for its own table.
        bulk = read_input(path, self.model.source, count, *self._table_format(), images)
        output = BulkOutput(out, bulk, runs=self._paths, overwrite=overwrite)
        captions = BulkCaptioner(self.model)(bulk, out)
        output.write(captions)
        failed = sum(bool(caption.error) for caption in captions)
        skipped = f", and skipped {failed:,} with a missing or broken file" if failed else ""
        logger.info("Captioned %s into %s%s.", f"{len(captions) - failed:,}", out, skipped)
        return captions

    @property
    def _paths(self) -> list[Any]:
        """`path`, and those of the rest of an ensemble."""
        return [self.path]

    def _check_is_single(self, what: str) -> None:
        if len(self._paths) > 1:
            raise InputError(f"{what} one run, not an ensemble. Name only one.")

    def _check_images(self, images: Sequence[Any]) -> None:
        """May refuse them before the model is loaded."""

    def _check_input(self, path: Path) -> None:
        """May refuse a table or a folder before the model is loaded."""

    def _table_format(self) -> tuple[list[Columns], str | None]:
        """The headers to try in a table of images, and its encoding if that is stated."""
        return [self.config.data.columns], self.config.data.encoding
