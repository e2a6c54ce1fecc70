"""The feed's articles as input messages."""

import gzip
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from threatweave_training.datasets.examples import Split

FIRST_DEV_DAY = "2025-01-01"
_FIRST_TEST_DAY, _LAST_TEST_DAY = "2025-02-01", "2025-03-31"


def split_by_date(message: dict[str, Any]) -> Split:
    """Train ends with 2024, test is February and March 2025, and dev is the rest."""
    day = message.get("published_at", "")[:10]
    if day < FIRST_DEV_DAY:
        return "train"
    return "test" if _FIRST_TEST_DAY <= day <= _LAST_TEST_DAY else "dev"


@cache
def messages_in(folder: Path) -> dict[str, dict[str, Any]]:
    """Every article by its id, labelled or not."""
    messages: dict[str, dict[str, Any]] = {}
    for path in sorted(folder.glob("*.jsonl*")):
        if ".labels" not in path.suffixes:
            data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            messages |= {row["id"]: row for row in msgspec.json.Decoder().decode_lines(data)}
    return messages
