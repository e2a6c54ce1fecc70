"""A bundle's word lists as the regular expressions that read a page.

`lexicons/en/owners.toml` says what each list is for.
"""

import re

from threatweave.domain.entities import HANDLE_TYPES, WALLET_TYPES
from threatweave.extract.wording import any_of
from threatweave.serving.word_lists import WordLists
from threatweave.text.sentences import SentenceRules

# Where two parties' words begin at one place, the earlier party counts.
_PARTIES = ("attacker", "cheat", "publisher", "outsider", "pronoun", "reader", "writer")
_PARTIES_WITH_PREDICATES = ("cheat", "outsider", "writer")
_PAGE_PARTS = ("footer", "aside", "quote", "signature", "author", "cell", "item")
_NOTHING = "(?!)"
_PLACEHOLDERS = "\ue000-\ue0ff"


class OwnerPatterns:
    """ConRE has a column for each break, page part and kind of person, in this order."""

    def __init__(self, lists: WordLists) -> None:
        self._lists = lists["owners"]
        self._letters = "".join(self._entries("letters"))
        self._unspaced = unspaced = "".join(self._entries("unspaced_letters"))
        sentences = SentenceRules(lists["sentences"])

        self.party = self._party()
        """Its groups have the parties' names, in capitals."""
        self.predicate = re.compile(
            "|".join(
                f" *(?P<{party.upper()}>{self._any(f'{party}_predicates')})"
                for party in _PARTIES_WITH_PREDICATES
            )
        )
        self.person = self._person()
        """It has one group for each kind of person."""

        self.word = re.compile(rf"([^\W\d_{unspaced}][^\W{unspaced}]+|[{unspaced}]{{2,4}})")
        initials = "".join(self._entries("letters", "name_initials"))
        self.name = re.compile(rf"(?<![@\w])[{initials}]\w+|(?=([{unspaced}]{{2,4}}))")
        self.field_names = frozenset((*self._entries("field_names"), *HANDLE_TYPES, *WALLET_TYPES))
        # A bundle that came before these two lists has neither.
        self.person_name = re.compile(any_of(self._entries("person_names") or [_NOTHING]))
        self.role_mailbox = re.compile(any_of(self._entries("role_mailboxes") or [_NOTHING]))
        self.post_mark = re.compile(self._any("post_marks", "elapsed", "thread_starters"))
        self.header_filler = re.compile(self._any("thread_starters", "header_fillers"))
        self.reply_word = re.compile(self._any("reply_words", "elapsed"))

        self.sentence_end = re.compile(rf"{sentences.rough_end}|\n")
        self.prose = re.compile(
            rf"[{sentences.stops}](?:\s|$)|[{sentences.unspaced_full_stops}，{_PLACEHOLDERS}]"
        )
        """What a post's header does not hold."""
        self.breaks = self._breaks(sentences)
        """What a pair counts between its two mentions."""
        self.page_parts = [re.compile(self._any(f"{part}_markup")) for part in _PAGE_PARTS]
        self.frame = re.compile(self._any("frame_markup"))

    def _entries(self, *names: str) -> list[str]:
        return [entry for name in names for entry in self._lists.get(name, ())]

    def _any(self, *names: str) -> str:
        return any_of(self._entries(*names))

    def _party(self) -> re.Pattern[str]:
        groups = []
        for party in _PARTIES:
            entries = self._entries(f"{party}_words", f"{party}_cues")
            entries += [rf"{stem}\w*" for stem in self._entries(f"{party}_stems")]
            entries += self._entries("opponents") if party == "cheat" else []
            groups.append(f"(?P<{party.upper()}>{'|'.join(entries)})")
        # Not \b, which sees no edge between a Chinese word and a Latin one.
        letter = f"[{self._letters}]"
        start, end = f"(?!(?<={letter}){letter})", rf"(?!(?<=[^\W{self._unspaced}]){letter})"
        return re.compile(start + any_of(groups) + end)

    def _person(self) -> re.Pattern[str]:
        def kind(*parties: str, more: str = "") -> str:
            ends = ("words", "stems", "hints")
            return self._any(*(f"{party}_{end}" for party in parties for end in ends), more)

        # Like \b, but a word of a script without spaces may stand anywhere.
        spaced = rf"[^\W{self._unspaced}]"
        start, end = rf"(?!(?<=\w){spaced})", rf"(?!(?<={spaced})\w)"
        whole_words = (kind("writer"), kind("pronoun", more="opponents"), kind("reader"))
        starts_of_words = (kind("cheat", "attacker"), kind("publisher"), kind("outsider"))
        groups = [f"({each}{end})" for each in whole_words]
        groups += [f"({each})" for each in starts_of_words]
        return re.compile(start + any_of(groups))

    def _breaks(self, sentences: SentenceRules) -> dict[str, re.Pattern[str]]:
        items = [*self._entries("item_marks"), r"[-*•●▪]\s|#?\d{1,6}[.)、 ]|#\d|\[\d|【"]
        patterns = {
            "line": r"\n",
            "paragraph": r"\n[ \t\r]*\n",
            "rule": r"(?m)^[ \t]*(?:[-=_*~#─━═—·•] ?){3}",
            "item": rf"(?m)^[ \t]*{any_of(items)}",
            "time": r"\d:\d\d",
            "sentence": sentences.rough_end,
            "clause": r"[;；]",
            "comma": r"[,，、]",
            "bracket": r"[()（）]",
            "quote": r"[\"“”「」«»]",
            "word": rf"[^\W\d_{self._unspaced}]+|[{self._unspaced}]{{1,2}}",
        }
        return {name: re.compile(pattern) for name, pattern in patterns.items()}
