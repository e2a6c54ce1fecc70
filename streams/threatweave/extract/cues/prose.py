"""Reads the value that a cue introduces or follows in running text."""

import re

from threatweave.extract.cues.values import RETYPED, Claims, is_distinctive
from threatweave.extract.cues.words import PlatformWord
from threatweave.extract.hits import Hit
from threatweave.extract.wording import CYRILLIC, CYRILLIC_CAPITALS, HAN, any_of, any_word, before
from threatweave.lexicons import lexicon

_WORDS = lexicon("handles")
# A handle may start with a word of the lexicon.
_WORD_END = rf"(?:(?<=[{HAN}])|(?![A-Za-z{CYRILLIC}0-9_]))"
_NOUN = rf"(?i:{any_of(_WORDS['noun'])}){_WORD_END}"
_FILLER = rf"(?i:{any_of(_WORDS['filler'])})(?!(?<=[a-z])'){_WORD_END}"
_CONJUNCTION = any_word(_WORDS["conjunction"])
_GLUE = re.compile(
    rf"(?:(?P<noun>{_NOUN})"
    rf"|(?P<label>[:：=→➡👉]|[-=]>|(?<= )[-–—](?= )|\.{{3,}}+|——)"
    r"|[（(][^()（）\n@0-9_]{1,24}[)）](?= ?[:：])"
    r"|[ ]++|[*`\"'“「『【】\[\]()（）<>,，\ufe0f—-]|\.(?= ?[0-9(])"
    rf"|[{HAN}]{{1,6}}?(?=[:：])|{_FILLER}){{0,12}}"
)
_NEXT_LINE = re.compile(r"[ *]*+(?:\r?\n[ \t]*+){1,2}(?:[-*>:•] |1[.)] )?[*`]*+")
_LINE_START = re.compile(r"(?:\A|\n)[^\n.,。，]{0,12}\Z")
_ENDS_CLAUSE = re.compile(
    rf"[*`\"'”」]*+(?: ?(?:[\r\n\t,;|/)）(（\]•，。；、·•!<{HAN}]|\.(?!\w)|\Z)"
    rf"| (?:[-–—]|{_CONJUNCTION}|{any_of(_WORDS['opens_clause'])}) |  )"
)
_ENDS_LINE = re.compile(r"[*`]*+ *+(?:[\r\n(（]|\Z)")
_PERSONAL = re.compile(rf"(?i){any_word(_WORDS['personal'])} ?\Z")
_PREPOSITION = any_of(_WORDS["preposition"])
_PRECEDES = re.compile(
    r"(?<![\w@./-])(@?[A-Za-z0-9_][\w.@#-]{2,80}+)[*`\"”]*+"
    rf"(?: {_PREPOSITION} | ?(?P<bracket>[(（\[]))\Z",
    re.ASCII,
)
_ENDS_IN_PREPOSITION = re.compile(rf" {_PREPOSITION} \Z")
_CLOSES = re.compile(rf"(?i: ?{any_of(_WORDS['in_brackets'])})?[)）\]]")
_SAME_SENTENCE = re.compile(rf"(?:[^\n\t|。；;!?！？@.]|\.(?! [A-Z{CYRILLIC_CAPITALS}]))*")
_LIST_GLUE = re.compile(rf"[*`]*+ ?(?:[,，、/]|(?:, )?{_CONJUNCTION})? ?[*`]*+")
_LOOSE_VALUE = re.compile(r"(?<![A-Za-z0-9_./@-])(?:[A-Za-z][A-Za-z0-9-]*+_[A-Za-z0-9]|[0-9]{6})")
_TURNS_AWAY = re.compile(rf"(?i){any_word(_WORDS['turns_away'])}")
_MENTION = re.compile(r"@(?<![\w.@/]@)[A-Za-z]", re.ASCII)
_INFLECTED = re.compile(rf"{any_of(_WORDS['inflection'])}\Z")
_ONE_WORD = re.compile("[A-Za-z][A-Za-z0-9]")
_COLON = re.compile("[:：→➡👉]| [-–—] ")
_NEXT_ITEM = re.compile(r"[*`,;]*+ *+(?:\r?\n[ \t]*+){1,2}(?:(?:[-*>•]|[0-9]{1,2}[.)]) )?[*`]*+")
_ITEM_START = re.compile(r"\n[ \t]*+(?:(?:[-*>•]|[0-9]{1,2}[.)]) )?[*`]*+\Z")
_ENDS_ITEM = re.compile(rf"[,;]?{_ENDS_LINE.pattern}")
_REACH = 60


def read_before(claims: Claims, cue: PlatformWord) -> bool:
    """Claims the value in `@name on Twitter` or `name_7 (Telegram)`."""
    text = claims.text
    is_bracketed = text.endswith(("(", "（", "["), 0, cue.start)
    if not is_bracketed and not _ENDS_IN_PREPOSITION.search(text, cue.start - 16, cue.start):
        return False
    match = _PRECEDES.search(text, max(0, cue.start - 100), cue.start)
    if not match or (match["bracket"] and not _CLOSES.match(text, cue.end)):
        return False
    # In `a@example.org or on Jabber: b@example.org` the cue looks ahead.
    if text.startswith((":", "：", " @"), cue.end):
        return False
    hit = claims.read(cue.type, match.start(), plain=False)
    if hit:
        claims.add(hit)
    return hit is not None


def _on_next_line(claims: Claims, cue: PlatformWord, position: int, has_label: bool) -> Hit | None:
    text = claims.text
    is_heading = _LINE_START.search(before(text, cue.start, 13)) is not None
    if not is_heading and not has_label:
        return None
    # A list of lower-case words, such as a sample's strings, has no headings.
    plain = is_heading and not cue.is_slang and (has_label or not text[cue.start].islower())
    hit = claims.read(cue.type, position, plain=plain)
    if hit and text[hit.start : hit.end].isalpha():
        # A capitalised word is the next item of a menu.
        return hit if text[position].islower() and _ENDS_LINE.match(text, hit.end) else None
    return hit


def _is_handle(claims: Claims, cue: PlatformWord, glue: re.Match[str], word: Hit) -> bool:
    """Whether a word of letters alone is offered as a handle, as in `my Discord is foxtrail.`"""
    text = claims.text
    if not _ENDS_CLAUSE.match(text, word.end):
        return False
    is_lower = text[word.start].islower()
    if glue["label"]:
        return not cue.is_slang and (is_lower or _ENDS_LINE.match(text, word.end) is not None)
    if glue["noun"] and (glue[0][-1] in '"“`「' or " is " in glue[0]):
        return not cue.is_slang
    if not is_lower or len(word.value) < 5 or _INFLECTED.search(word.value.lower()):
        return False
    if _PERSONAL.search(before(text, cue.start, 14)) or ("." in word.value and not cue.is_slang):
        return True
    # A Latin word stands out in Chinese or Russian, and so does one in a list of contacts.
    is_foreign = not text[cue.start : cue.end].isascii()
    return not cue.is_slang and (is_foreign or (glue[0] == " " and claims.has_contact_near(word)))


def _adjacent(claims: Claims, cue: PlatformWord) -> Hit | None:
    text = claims.text
    glue = _GLUE.match(text, cue.end)
    assert glue
    position = glue.end()
    if line := _NEXT_LINE.match(text, position):
        return _on_next_line(claims, cue, line.end(), has_label=bool(glue["label"]))
    # In code and formulas, `x` stands before all kinds of names.
    is_letter = cue.type == "twitter" and text[cue.start : cue.end] in "xX"
    if is_letter and not (glue["noun"] or text.startswith("@", position) or _COLON.search(glue[0])):
        return None
    if cue.type == "phone" and text[position - 1] == "(":
        position -= 1
    if hit := claims.read(cue.type, position, plain=False):
        is_glued = position == cue.end and _ONE_WORD.match(text, position - 1)
        return None if is_glued and not hit.value.isdigit() else hit
    hit = claims.read(cue.type, position, plain=True)
    return hit if hit and _is_handle(claims, cue, glue, hit) else None


def _distant(claims: Claims, cue: PlatformWord, limit: int) -> Hit | None:
    """A value later in the sentence, if its shape leaves no doubt."""
    text = claims.text
    sentence = _SAME_SENTENCE.match(text, cue.end, min(limit, cue.end + _REACH))
    assert sentence
    end = sentence.end()
    for known in claims.known.starting_in(cue.end, end + 1)[:1]:
        if _TURNS_AWAY.search(text, cue.end, known.start):
            return None
        return claims.read(cue.type, known.start, plain=False) if cue.type in RETYPED else None
    if text.startswith("@", end) and end < limit and cue.type not in ("phone", "qq"):
        is_mention = not (text[end - 1].isascii() and text[end - 1].isalnum())
        return claims.read(cue.type, end, plain=False) if is_mention else None
    if value := _LOOSE_VALUE.search(text, cue.end, end):
        is_near = value.start() - cue.end <= 12 and not text[cue.end : value.start()].isascii()
        if is_near or _PERSONAL.search(before(text, cue.start, 14)):
            return claims.read(cue.type, value.start(), plain=False)
    return None


def read_after(claims: Claims, cue: PlatformWord, limit: int) -> None:
    """Claims the value after a cue, and the rest of its list. The next cue is at `limit`."""
    text = claims.text
    hit = _adjacent(claims, cue)
    if not hit and not cue.is_slang and cue.type != "email":
        hit = _distant(claims, cue, limit)
    if hit and cue.is_implied and text[hit.start] != "@":
        return
    while hit and hit.start not in claims.by_start:
        claims.add(hit)
        # A value on a line of its own may be the first of a column.
        is_item = _ITEM_START.search(before(text, hit.start, 16))
        below = _NEXT_ITEM.match(text, hit.end) if is_item else None
        glue = below or _LIST_GLUE.match(text, hit.end)
        assert glue
        was_marked = text[hit.start] == "@"
        if (
            glue.end() == hit.end
            or glue.end() >= limit
            or was_marked != text.startswith("@", glue.end())
        ):
            return
        # After a Jabber id, `, name@example.org` is as likely the owner's mailbox.
        if cue.type in ("jabber", "email"):
            return
        hit = claims.read(cue.type, glue.end(), plain=False)
        if hit and below and not _ENDS_ITEM.match(text, hit.end):
            return


def read_nearby(claims: Claims, cue: PlatformWord, start: int, end: int) -> None:
    """Claims the @names on a cue's line, within a span in which no other platform is named."""
    text = claims.text
    start = max(start, text.rfind("\n", start, cue.start) + 1)
    line_end = text.find("\n", cue.end, end)
    for mention in _MENTION.finditer(text, start, end if line_end < 0 else line_end):
        hit = claims.read(cue.type, mention.start(), plain=False)
        if hit and is_distinctive(hit.value):
            claims.add(hit)
