"""Where sentences end, by the lists of `lexicons/*/sentences.toml`."""

import re

from threatweave.domain.documents import Span
from threatweave.lexicons import Lexicon, lexicon, per_lists

_WORD_CHARACTER = re.compile(r"\w")


class SentenceRules:
    """Built from the lists of a bundle, for its encoder and its ConRE, or from the lexicons."""

    def __init__(self, lists: Lexicon) -> None:
        full, unspaced_full, other, unspaced_other = (
            re.escape("".join(lists[name]))
            for name in ("full_stops", "unspaced_full_stops", "other_stops", "unspaced_other_stops")
        )
        capitals, small = "".join(lists["capitals"]), "".join(lists["small_letters"])
        spaced, unspaced = full + other, unspaced_full + unspaced_other
        no_abbreviation = "".join(rf"(?<!\b{word}[{full}])" for word in lists["abbreviations"])
        self.stops, self.unspaced_full_stops = spaced + unspaced, unspaced_full
        """Each is the inside of a character class."""
        self.rough_end = rf"[{spaced}]\s|[{unspaced}]"
        """A pattern that takes an abbreviation for an end too, and needs no capital after it."""
        self.full_stop = re.compile(
            rf"[{full}{unspaced_full}](?:(?<=[{unspaced_full}])| [{capitals}]|\r?\n)"
        )
        # It opens with one character class, which `re` skips to at C speed.
        self._end = re.compile(
            rf"[{self.stops}\n](?:(?<=[{unspaced}])[{unspaced}]*[”’」』）]?"
            rf"|(?<=[{spaced}]){no_abbreviation}[\"”’)]?(?=[ \t]{{1,2}}[\"“(\[]?[{capitals}])"
            # A line break inside a sentence is only a wrap, as in text from a PDF.
            rf"|(?<=\n)(?<![{small},]\n)(?<![{small},][ \r]\n)"
            rf"|(?<=\n)(?![{small}]+ ))"
        )

    def split(self, text: str) -> list[Span]:
        """The sentences that hold a letter or digit, without the white space around them."""
        sentences = []
        start = 0
        for end in [*(match.end() for match in self._end.finditer(text)), len(text)]:
            if _WORD_CHARACTER.search(text, start, end):
                sentence = text[start:end]
                sentences.append(Span(end - len(sentence.lstrip()), start + len(sentence.rstrip())))
            start = end
        return sentences


def split_sentences(text: str) -> list[Span]:
    return rules_in_force().split(text)


@per_lists
def rules_in_force() -> SentenceRules:
    return SentenceRules(lexicon("sentences"))
