"""Tells one hash on several lines from several hashes."""

import re
from collections.abc import Sequence

_LENGTH_BY_NAME = {"md5": 32, "sha1": 40, "sha256": 64, "tlsh": 70, "sha512": 128}
HASH_LENGTHS = frozenset(_LENGTH_BY_NAME.values())

_NAME = re.compile(r"(?<![a-z])(md5|sha[ -]?(?:1|256|512)|tlsh)(?!\d)", re.I)
_SHORTEST_PIECE = 8
_HEX_END = re.compile(r"(?:\A|[^0-9A-Za-z./\\-])(?:0x|T1)?([0-9A-Fa-f]+)\Z")
_HEX_START = re.compile(r"[0-9A-Fa-f]+(?![\w-]|\[?\.\]?\w)")


def named_lengths(text: str) -> frozenset[int]:
    """The lengths of the hashes that a text names."""
    names = _NAME.findall(text)
    return frozenset(_LENGTH_BY_NAME[re.sub("[ -]", "", name.lower())] for name in names)


def hash_pieces(
    tail: str, heads: Sequence[str], named: frozenset[int], *, is_cell: bool, is_pair: bool
) -> int:
    """How many of the heads complete the hash that the tail starts.

    `is_pair` says that the tail and the first head stand where one value would.
    """
    start = _HEX_END.search(tail)
    if not start:
        return 0
    pieces, counts = [start[1]], {}
    for head in heads:
        if not (found := _HEX_START.match(head)):
            break
        pieces.append(found[0])
        total = sum(map(len, pieces))
        if total in HASH_LENGTHS and _is_one_hash(pieces, named, is_cell, is_pair):
            counts[total] = len(pieces) - 1
        if found[0] != head or len(head) < 0.75 * max(map(len, pieces)):
            break
    likeliest = (*sorted(named, reverse=True), 64, 40, 32, 70, 128)
    return next((counts[length] for length in likeliest if length in counts), 0)


def continues_hash(before: str, after: str, named: frozenset[int]) -> bool:
    """Whether the line `after` goes on with a hash that ends the line `before`.

    For a reader that cannot look further ahead. Two lines of 32 digits are one SHA-256
    only where a heading says so.
    """
    tail, head = _HEX_END.search(before[-131:]), _HEX_START.match(after)
    if not (tail and head) or len(tail[1]) < _SHORTEST_PIECE or tail[1].isdigit():
        return False
    left, right = len(tail[1]), head.end()
    lengths = named or HASH_LENGTHS
    if left + right in lengths and not (left in lengths and right in lengths):
        return True
    is_piece = left not in lengths and right >= _SHORTEST_PIECE and right not in lengths
    return is_piece and left + right < max(lengths)


def _is_one_hash(pieces: list[str], named: frozenset[int], is_cell: bool, is_pair: bool) -> bool:
    joined, lengths = "".join(pieces), [len(piece) for piece in pieces]
    if joined.isdigit() or joined.isalpha() or not (joined.islower() or joined.isupper()):
        return False
    if len(joined) in named and named.isdisjoint(lengths):
        return True
    if HASH_LENGTHS.issuperset(lengths):
        return is_pair and not named and len(joined) == 64
    if not named.isdisjoint(lengths) and len(joined) not in named:
        return False
    if lengths[0] in HASH_LENGTHS:
        return lengths[-1] >= 8 and (is_cell or not pieces[-1].isdigit())
    if lengths[-1] in HASH_LENGTHS:
        return not pieces[0].isdigit()
    if len(set(lengths)) == 1:  # Perhaps a list of keys or checksums.
        return is_cell and lengths[0] >= 16
    return pieces[-1] != "a"
