"""Hashes that a narrow table cell has broken into lines."""

import re
from collections.abc import Collection

_LENGTHS_BY_NAME = {"md5": 32, "sha1": 40, "sha256": 64, "sha512": 128}
HASH_LENGTHS = tuple(_LENGTHS_BY_NAME.values())

_NAME = re.compile(r"(md|sha)[ _-]?(?:2-)?(5(?:12)?|1|256)(?!\d)", re.I)
_PIECE = re.compile(r"[0-9a-f]{1,128}(?![\w.-])", re.I | re.A)
_SHORTEST_PIECE = 8


def named_lengths(text: str) -> set[int]:
    """The lengths of the kinds of hash that a heading or a label names."""
    names = ("".join(name).lower() for name in _NAME.findall(text))
    return {_LENGTHS_BY_NAME[name] for name in names if name in _LENGTHS_BY_NAME}


def continues_hash(before: str, after: str, named: Collection[int]) -> bool:
    """Whether the line `after` goes on with a hash that ends the line `before`.

    Two lines of 32 digits are one SHA-256 only where a heading says so.
    """
    tail, head = _PIECE.match(before[:-131:-1]), _PIECE.match(after)
    if not (tail and head) or tail.end() < _SHORTEST_PIECE or tail[0].isdigit():
        return False
    left, right = tail.end(), head.end()
    lengths = named or HASH_LENGTHS
    if left + right in lengths and not (left in lengths and right in lengths):
        return True
    is_piece = left not in lengths and right >= _SHORTEST_PIECE and right not in lengths
    return is_piece and left + right < max(lengths)
