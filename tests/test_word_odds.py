import runpy

import pytest


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # Toy photos have no distinctive words.
def test_the_odds_of_distinctive_words_can_be_measured(group_run, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["", str(group_run.path)])
    runpy.run_module("experiments.distinctive_word_odds")
    assert "distinctive words a photo" in capsys.readouterr().out
