"""The text of a table, less what other programs leave in it."""

import re
from pathlib import Path

from jaxcap.base.files import Decoder, read_text

_CODE_FENCE = re.compile(r"\A(\s*)```\w*\n(.*)\n```\s*\Z", re.DOTALL)  # From Markdown.
# Excel's carriage return before a line feed, which pandas copies from a workbook as it stands.
_ESCAPED_RETURN = re.compile(r"_x000D_(?=\n|\\n)")


def read_table_text(file: Path, decoder: Decoder | None) -> str:
    """Lines keep their place."""
    return _CODE_FENCE.sub(r"\1\n\2", _ESCAPED_RETURN.sub("", read_text(file, decoder)))
