"""One kind of space and one kind of line end, for code that reads a text's words and lines."""

import re

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_REPLACEMENTS = (
    ("\r\n", " \n"),
    *((line_end, "\n") for line_end in "\r\f\x85\u2028\u2029"),
    *((space, " ") for space in "\xa0\u202f\u3000\ufeff\u200b"),
)


def evenly_spaced(text: str) -> str:
    """Of the same length, so that offsets hold. A terminal's colour codes become spaces."""
    for old, new in _REPLACEMENTS:
        text = text.replace(old, new)
    return _COLOUR_CODE.sub(lambda code: " " * len(code[0]), text) if "\x1b" in text else text
