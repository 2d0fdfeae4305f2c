import logging
import shutil
import sys
import time

import numpy as np
import pytest

from jaxcap.runs import checkpoints
from jaxcap.runs.checkpoints import Checkpoints

# Many arrays, so that some reads are under way when the first one fails.
TREE = {f"w{i}": np.random.default_rng(i).random(9999, np.float32) for i in range(12)}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    with Checkpoints(folder) as saved:
        for step in (1, 2):
            saved.save(step, TREE, TREE, merit=step)
    return folder


@pytest.mark.parametrize(
    "cut", ["params/manifest.ocdbt", "params/*/d/*", "params/_METADATA", "metrics/metrics"]
)
def test_a_cut_file_gives_one_line_and_no_traceback(sound, tmp_path, monkeypatch, caplog, cut):
    folder = shutil.copytree(sound, tmp_path / "checkpoints")
    for file in (folder / "2").glob(cut):
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    tracebacks = []
    monkeypatch.setattr(sys, "unraisablehook", tracebacks.append)
    monkeypatch.setattr(sys, "excepthook", lambda *error: tracebacks.append(error))
    monkeypatch.setattr(logging.getLogger("jaxcap"), "propagate", True)
    monkeypatch.setattr(checkpoints, "_SECONDS_BEFORE_RETRY", 0)

    with Checkpoints(folder, read_only=True) as damaged:
        np.testing.assert_equal(damaged.restore_best(), (1, TREE))
        damaged.set_aside_damaged(tmp_path / "damaged")
    time.sleep(0.1)  # An abandoned read would fail in a thread of its own.
    assert not tracebacks
    captioning, resuming = (r.getMessage() for r in caplog.records if r.levelno >= logging.WARNING)
    assert "step 1 stands in for it" in captioning
    assert "step 2 is damaged" in resuming
