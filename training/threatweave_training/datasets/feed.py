"""The feed's articles as input messages."""

import gzip
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

FIRST_DEV_DAY = "2025-01-01"


@cache
def messages_in(folder: Path) -> dict[str, dict[str, Any]]:
    """Every article by its id, labelled or not."""
    messages: dict[str, dict[str, Any]] = {}
    for path in sorted(folder.glob("*.jsonl*")):
        if ".labels" not in path.suffixes:
            data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            messages |= {row["id"]: row for row in msgspec.json.Decoder().decode_lines(data)}
    return messages
