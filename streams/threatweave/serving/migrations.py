"""Brings the manifest of a released bundle to today's format, in memory.

No other module asks which format a bundle has.
"""

import json
from pathlib import Path
from typing import Any

BUNDLE_FORMAT = 3

# As they stood in the code that trained those bundles. Never edit them.
_RELEASED_WORD_LISTS = Path(__file__).with_name("released_word_lists.json")

_Fields = dict[str, Any]


def _declared(manifest: _Fields) -> _Fields:
    """What formats 1 and 2 left to the code."""
    models = {name.partition("/")[0] for name in manifest["files"]}
    every = {"read_sentences": ("ner", "classifier"), "read_contexts": ("context",)}
    heads = {name: [head for head in wanted if head in models] for name, wanted in every.items()}
    return {
        "ensembles": {name: found for name, found in heads.items() if found},
        "window": 128,
        "pair_columns": 136 if manifest["format"] == 1 else 172,
        "word_lists": json.loads(_RELEASED_WORD_LISTS.read_bytes()),
    }


def migrated(manifest: _Fields) -> _Fields:
    if manifest["format"] < 3:
        manifest = manifest | _declared(manifest)
    return manifest | {"format": BUNDLE_FORMAT}
