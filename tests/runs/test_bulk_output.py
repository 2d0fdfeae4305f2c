import pytest

from jaxcap import InputError
from jaxcap.runs.bulk_output import check_output


@pytest.mark.parametrize(
    ("files", "data", "refused"),
    [
        (["captions.csv", "out.csv"], "captions.csv", ["captions.csv"]),
        (["captions.csv", "splits.json", "results/out.json"], ".", ["captions.csv", "splits.json"]),
        (["train/metadata.csv", "out.csv"], ".", ["train/metadata.csv"]),
        (["a.csv", "b.csv"], ".", ["a.csv", "b.csv"]),
        (["out.csv"], "moved.csv", []),
    ],
)
def test_the_training_data_is_never_overwritten(tmp_path, monkeypatch, files, data, refused):
    monkeypatch.chdir(tmp_path)
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    for name in [*files, "new.csv", "new.json"]:
        check_output(tmp_path / name, tmp_path / "photos", None)
        if name in refused:
            with pytest.raises(InputError, match="trained on"):
                check_output(tmp_path / name, tmp_path / "photos", data)
        else:
            check_output(tmp_path / name, tmp_path / "photos", data)
