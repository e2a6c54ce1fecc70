"""Sentence boundaries in English, Chinese and Russian."""

import re

from threatweave.domain.documents import Span

_ABBREVIATIONS = ("Mr", "Ms", "Mrs", "Dr", "St", "Inc", "Ltd", "Co", "Corp", "Fig", "No", "vs")
_MONTHS = ("Jan", "Feb", "Aug", "Sep", "Sept", "Oct", "Nov", "Dec")
_AFTER_NO_ABBREVIATION = "".join(
    rf"(?<!\b{word}\.)" for word in (*_ABBREVIATIONS, *_MONTHS, "[A-Za-z]")
)
# It opens with one character class, which `re` skips to at C speed.
_SENTENCE_END = re.compile(
    r"[。！？.!?\n](?:(?<=[。！？])[。！？]*[”’」』）]?"
    rf"|(?<=[.!?]){_AFTER_NO_ABBREVIATION}[\"”’)]?(?=[ \t]{{1,2}}[\"“(\[]?[A-ZА-Я])"
    # A line break inside a sentence is only a wrap, as in text from a PDF.
    r"|(?<=\n)(?<![a-z,]\n)(?<![a-z,][ \r]\n)"
    r"|(?<=\n)(?![a-z]+ ))"
)
_WORD_CHARACTER = re.compile(r"\w")


def split_sentences(text: str) -> list[Span]:
    """The sentences that hold a letter or digit, without the white space around them."""
    sentences = []
    start = 0
    for end in [*(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]:
        if _WORD_CHARACTER.search(text, start, end):
            sentence = text[start:end]
            sentences.append(Span(end - len(sentence.lstrip()), start + len(sentence.rstrip())))
        start = end
    return sentences
