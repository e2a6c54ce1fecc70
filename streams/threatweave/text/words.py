"""Word boundaries in text that mixes scripts with and without spaces."""

_LONGEST_WORD = 24


def inside_a_word(text: str, position: int) -> bool:
    # Below U+0530 lie the Latin, Greek and Cyrillic letters, whose words have spaces around them.
    pair = text[max(0, position - 1) : position + 1]
    return len(pair) == 2 and pair.isalnum() and max(pair) < "\u0530"


def whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    """Widens a span to whole words, since a model may tag only a piece of one."""
    first, last = start - _LONGEST_WORD, end + _LONGEST_WORD
    while start > first and inside_a_word(text, start):
        start -= 1
    while end < last and inside_a_word(text, end):
        end += 1
    return start, end
