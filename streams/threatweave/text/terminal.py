"""Text that a terminal shows, and neither obeys nor hides."""

import json


def terminal_json(text: str) -> str:
    """The same JSON, with escapes for what is not printable."""
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() else json.dumps(c)[1:-1].replace("\x7f", r"\u007f") for c in text
    )
