"""Addresses that are spelled out, as `name at example dot org`, told from prose about dot org."""

import re
from collections.abc import Iterator

from threatweave.extract.offsets import Edit
from threatweave.extract.wording import any_of, any_word, before
from threatweave.lexicons import lexicon

_WORDS = lexicon("disguises")
_MAIL_CUE = re.compile(
    rf"(?i:{any_of(_WORDS['mail'])})[^\n/]{{0,30}}?"
    rf"(?<![A-Za-z0-9._-])(?!{any_of(_WORDS['not_a_mailbox'])}\b)[A-Za-z0-9._-]+\Z"
)
_SPELLED_DOT = re.compile(" (?:dot|DOT) ")
_LAST_LABEL = re.compile(r"(?<![A-Za-z0-9_-])[A-Za-z0-9_-]{1,63}\Z")
_SUFFIX = any_of([*_WORDS["spelled_suffix"], "[0-9]{1,3}", "(?<=com dot )[a-z]{2}"])
_REST = re.compile(
    rf"(?: (?:dot|DOT) [\w-]{{1,63}}){{0,5}} (?:dot|DOT) (?i:{_SUFFIX})(?!\w)", re.ASCII
)
_NOT_A_LABEL = frozenset(_WORDS["not_a_label"])
_FUNCTION_WORD = any_word(_WORDS["function_word"])
_IS_FUNCTION_WORD = re.compile(_FUNCTION_WORD)
_HOST_AHEAD = re.compile(rf"(?:{any_word(_WORDS['host_ahead'])}[ :：\"“`*(]*|[@/.]|[^ -~] ?)\Z")
_POINTS_AHEAD = re.compile(
    rf"(?:{any_word(_WORDS['points_ahead'])}|\A|[\n\t|:：(]|[-*,] )[ \"“`*]*\Z"
)
_ENDS_NAME = re.compile(rf"[^ -]|\Z| (?:[^A-Za-z]|{_FUNCTION_WORD})")
_PROSE_FOLLOWS = re.compile(rf"[ -]{any_word(_WORDS['after_prose_dot'])}")


def follows_mail_cue(text: str, position: int) -> bool:
    return _MAIL_CUE.search(text, max(0, position - 80), position) is not None


def _is_name(text: str, label: re.Match[str], rest: re.Match[str]) -> bool:
    """Any word can stand before "dot com", so a plain one needs the words around it to agree."""
    word = label[0].lower()
    if word in _NOT_A_LABEL or _IS_FUNCTION_WORD.fullmatch(word):
        return False
    if rest[0].count(" ") > 2 or ("DOT" in rest[0] and not label[0].isupper()):
        return True
    if _PROSE_FOLLOWS.match(text, rest.end()) or word.isdigit():
        return False
    lead = before(text, label.start(), 24).lower()
    if _HOST_AHEAD.search(lead) or re.search("[a-z]-?[0-9]|[0-9][a-z]{3}", word):
        return True
    is_pointed_at = _POINTS_AHEAD.search(lead) and _ENDS_NAME.match(text, rest.end())
    # A capital there starts a sentence, or is a brand's: "Choose dot org", "WordPress dot org".
    return bool(is_pointed_at) and len(word) > 4 and (label[0].islower() or lead.endswith("at "))


def spelled_out(text: str) -> Iterator[Edit]:
    if " dot" not in text and " DOT" not in text:
        return
    position = 0
    while dot := _SPELLED_DOT.search(text, position):
        label = _LAST_LABEL.search(text, max(position, dot.start() - 64), dot.start())
        rest = _REST.match(text, dot.start())
        position = dot.end()
        if not label or not rest or not _is_name(text, label, rest):
            continue
        start, position = label.start(), rest.end()
        word = before(text, start, 4)
        if word == " AT " or (word == " at " and follows_mail_cue(text, start - 4)):
            yield start - 4, start, "@"
        for each in _SPELLED_DOT.finditer(text, *rest.span()):
            yield *each.span(), "."
