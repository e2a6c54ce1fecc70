"""Whether a sentence denies what it says of two things.

Too few articles do so for a model to learn it.
"""

import re
from functools import cache

from threatweave.lexicons import lexicon


@cache
def _pattern(name: str) -> re.Pattern[str]:
    return re.compile("|".join(lexicon("relations")[name]), re.IGNORECASE)


def is_denied(sentence: str, later_end: int) -> bool:
    """`later_end` is where the later of the two starts."""
    before = _pattern("turns").split(sentence[:later_end])[-1]
    after = _pattern("turns").split(sentence[later_end:])[0]
    return bool(_pattern("denials").search(before) or _pattern("closing_denials").search(after))
