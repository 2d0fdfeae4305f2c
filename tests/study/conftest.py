import pytest

from jaxcap.cli import main
from tests.study.stored import write_data, write_model


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("study") / "data")


@pytest.fixture(scope="session")
def models(data):
    """A run, and an evaluation's folder."""
    return [
        write_model(data.parent / "plain", "one {}", data),
        write_model(data.parent / "sharp", "two {}"),
    ]


@pytest.fixture
def study(capsys):
    """Runs the command, and returns what it printed."""

    def run(*words, status=0):
        capsys.readouterr()
        assert main(["study", *map(str, words)]) == status
        return capsys.readouterr()

    return run


@pytest.fixture
def refusal(study):
    def run(*words):
        output, errors = study(*words, status=2)
        assert output == ""
        (message,) = errors.splitlines()
        return message

    return run
