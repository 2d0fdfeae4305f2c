"""Local copies of the large feature files in a bucket.

Their readers jump from image to image, and a bucket's client reads megabytes ahead at each jump.
"""

import logging
from pathlib import Path

from jaxcap.base.cache import building, cache_folder, check_disk_space, discard, fingerprint
from jaxcap.base.files import copy_file, in_bucket, remove_tree
from jaxcap.base.identity import stamp_of

logger = logging.getLogger(__name__)


def local_copy(file: Path) -> Path:
    """`file` itself if it is local, and otherwise the cache's copy of its present content."""
    if not in_bucket(file):
        return file
    stamp = stamp_of(file)
    size = stamp.size
    folder = cache_folder() / "downloads" / fingerprint(str(file))
    copy = folder / fingerprint(stamp) / file.name
    with building(folder):
        if copy.exists() and copy.stat().st_size != size:
            discard(copy)
        if not copy.exists():
            remove_tree(folder)  # An older version, or what a killed download left.
            check_disk_space(copy, size)
            logger.info("Copying %s (%s MB) to %s", file, f"{size / 1e6:,.0f}", folder)
            copy_file(file, copy)
    return copy
