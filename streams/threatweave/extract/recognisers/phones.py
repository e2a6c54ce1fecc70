"""Phone numbers, in E.164."""

import re
from functools import lru_cache

from threatweave.extract.hits import Hit
from threatweave.extract.recognisers.base import Recogniser
from threatweave.extract.recognisers.hosts import IPV4_SHAPE
from threatweave.extract.refang import Refanged
from threatweave.extract.wording import CYRILLIC, HAN

# After a slash may come a second number, but not the rest of a date or a ratio.
_GROUP = re.compile(
    r"(?:\+|[ .-]?\(|\)[ .-]?| - |[ .-])?[0-9]{1,15}+(?![A-Za-z%]|:[0-9]|/(?![0-9]{8})[0-9])"
)
_NOT_A_PHONE = re.compile(
    rf"\+(?:{IPV4_SHAPE}(?![.0-9])|[12][09][0-9]{{2}}-[01][0-9]-[0-3][0-9]\b"
    rf"|[0-9]+[.,][0-9]{{1,4}}\b(?![-. ][0-9]))"
)
_CHINESE_NUMBER = re.compile(r"(?:86)?1[3-9][0-9]{9}|0[1-9][0-9]{8,10}|[48]00[0-9]{7}")
_RUSSIAN_NUMBER = re.compile(r"[78][3489][0-9]{9}|9[0-9]{9}")
_CHINESE, _RUSSIAN = re.compile(f"[{HAN}]"), re.compile(f"[{CYRILLIC}]")
_LANGUAGE_REACH = 150


@lru_cache(maxsize=1024)
def _parse(number: str, region: str | None) -> tuple[str, bool] | None:
    """A number of a possible length, and whether its range is in use."""
    import phonenumbers

    try:
        parsed = phonenumbers.parse(number, region)
    except phonenumbers.NumberParseException:
        return None
    length = phonenumbers.is_possible_number_with_reason(parsed)
    if length != phonenumbers.ValidationResult.IS_POSSIBLE:
        return None
    value = phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.E164)
    return value, phonenumbers.is_valid_number(parsed)


def international(number: str) -> str | None:
    parsed = _parse(number, None)
    return parsed[0] if parsed else None


def _candidates(text: str, start: int) -> list[tuple[str, int]]:
    """Each run of digit groups that could be the number, with its end; the longest first."""
    candidates: list[tuple[str, int]] = []
    digits, end = "", start
    while (group := _GROUP.match(text, end)) and (not digits or group[0][0] != "+"):
        digits, end = digits + group[0].lstrip("+ .-()"), group.end()
        if len(digits) > 17:
            break
        if len(digits) >= 8 and not re.match("[-.][0-9]", text[end : end + 2]):
            candidates.insert(0, (digits, end))
    return candidates


def _read_international(source: Refanged, match: re.Match[str]) -> list[Hit]:
    text, start = source.text, match.start()
    if _NOT_A_PHONE.match(text, start):
        return []
    possible = []
    for digits, end in _candidates(text, start + text.startswith("+(", start)):
        if parsed := _parse(f"+{digits}", None):
            hit = Hit("phone", parsed[0], start, end)
            if parsed[1]:
                return [hit]
            possible.append(hit)
    return possible[:1]


def read_national(text: str, start: int) -> Hit | None:
    """A valid number after a cue, if its prefix or the language around it settles the country."""
    around = text[max(0, start - _LANGUAGE_REACH) : start + _LANGUAGE_REACH]
    for digits, end in _candidates(text, start):
        parsed = None
        if digits.startswith("00"):
            parsed = _parse(f"+{digits[2:]}", None)
        elif _CHINESE_NUMBER.fullmatch(digits) and _CHINESE.search(around):
            parsed = _parse(digits, "CN")
        elif _RUSSIAN_NUMBER.fullmatch(digits) and _RUSSIAN.search(around):
            parsed = _parse(digits, "RU")
        elif text.startswith(("1-", "1 (", "1.8"), start):
            parsed = _parse(f"+{digits}", None)
        if parsed and parsed[1]:
            return Hit("phone", parsed[0], start, end)
    return None


def _read_link(_: Refanged, match: re.Match[str]) -> list[Hit]:
    value = international(f"+{match['dialled']}")
    return [Hit("phone", value, *match.span("dialled"))] if value else []


PHONE_LINK = Recogniser(
    r":[/\\%]",
    r"(?:(?:whatsapp://send/?\?phone|viber://\w{3,7}/?\?number)=(?:\+|%2[Bb])?|tel:%2[Bb])"
    r"(?P<dialled>[0-9]{7,15})(?![0-9])",
    _read_link,
)
PHONE = Recogniser(r"\+\(?[1-9]", r"\+(?=\(?[1-9])", _read_international)
