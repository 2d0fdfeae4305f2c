import logging
import sys

import pytest

from jaxcap.base.progress import say_once


@pytest.fixture
def notes(caplog, monkeypatch):
    """The log, as a process that has said nothing yet would write it."""
    say_once.cache_clear()
    # The command line, which other tests run, keeps jaxcap's messages from the root logger.
    monkeypatch.setattr(logging.getLogger("jaxcap"), "propagate", False)
    monkeypatch.setattr(logging.getLogger("jaxcap"), "handlers", [caplog.handler])
    return caplog


@pytest.fixture
def no_java(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.fixture
def fake_java(no_java, tmp_path):
    """Installs, as the only Java, a Python program that claims the given version."""

    def install(version, program=""):
        java = tmp_path / "java"
        java.write_text(
            f"#!{sys.executable}\n"
            "import json, os, pathlib, sys, time\n"
            "if '-version' in sys.argv:\n"
            f"    print('openjdk version \"{version}\"', file=sys.stderr)\n"
            "    sys.exit()\n"
            f"{program}\n"
        )
        java.chmod(0o755)

    return install
