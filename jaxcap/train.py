"""`python -m jaxcap.train --config NAME_OR_FILE`."""

import sys

from jaxcap.cli import main

if __name__ == "__main__":
    raise SystemExit(main(["train", *sys.argv[1:]]))
