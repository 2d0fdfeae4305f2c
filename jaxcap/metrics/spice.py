"""SPICE (Anderson et al., 2016), by the jar that pycocoevalcap ships.

The jar needs Stanford CoreNLP, which pycocoevalcap's `Spice()` would download unasked. Here
nothing is downloaded: the user is told the command.
"""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from jaxcap.base.files import read_json, write_text
from jaxcap.metrics.java import JavaError, java_version, program_folder, run_java
from jaxcap.metrics.measurement import Measurement, mean_of

_SECONDS_TO_START = 600
_SECONDS_PER_CAPTION = 2.0
_CORENLP = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")
# The jar needs the JavaScript engine that Java 15 removed.
_JAVA_VERSIONS = range(8, 15)


def obstacle() -> str | None:
    """Why SPICE cannot run on this machine, if it cannot."""
    needs = []
    if java_version() not in _JAVA_VERSIONS:
        needs.append("Java 8 to 14 first on the PATH (`conda install openjdk=11`)")
    if not all((program_folder("spice") / "lib" / name).is_file() for name in _CORENLP):
        needs.append("Stanford CoreNLP (`python -m pycocoevalcap.spice.get_stanford_models`)")
    return f"SPICE needs {' and '.join(needs)}." if needs else None


def spice(
    captions: Sequence[str], references: Sequence[Sequence[str]], language: str
) -> Measurement:
    """SPICE for captions whose tokens are joined by spaces."""
    if language != "en":
        raise JavaError("spice", "SPICE parses only English, and the references are not in it.")
    examples = [
        {"image_id": row, "test": caption, "refs": list(own)}
        for row, (caption, own) in enumerate(zip(captions, references, strict=True))
    ]
    jar = program_folder("spice") / "spice-1.0.jar"
    with tempfile.TemporaryDirectory() as folder:
        request, answer = Path(folder, "captions.json"), Path(folder, "scores.json")
        write_text(request, json.dumps(examples))
        run_java(
            "spice",
            ["-Xmx8G", "-jar", str(jar), str(request), "-out", str(answer), "-silent"],
            seconds=_SECONDS_TO_START + _SECONDS_PER_CAPTION * len(captions),
        )
        try:
            scores = {int(own["image_id"]): own["scores"]["All"]["f"] for own in read_json(answer)}
            return mean_of([scores[row] for row in range(len(captions))])
        except (ValueError, LookupError, TypeError):
            raise JavaError("spice", "SPICE ended without scoring every caption.") from None
