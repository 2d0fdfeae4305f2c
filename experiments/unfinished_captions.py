"""Counts the captions that break off on a word which cannot end a sentence.

python experiments/unfinished_captions.py RUN/predictions/test.json ...
"""

import json
import sys
from pathlib import Path

_WORDS = """a an the and or but of with in on at to for from by into onto near over under through
his her their its is are while as that next"""
DANGLING = frozenset(_WORDS.split())

for name in sys.argv[1:]:
    results = json.loads(Path(name).read_text(encoding="utf-8"))
    unfinished = sum(result["caption"].split()[-1] in DANGLING for result in results)
    print(f"{name}: {unfinished} of {len(results)}")
