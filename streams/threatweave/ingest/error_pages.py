"""Tells a server's error or a robot check from the page that the crawler asked for."""

import re
from functools import cache

from threatweave.domain.documents import ParsedText
from threatweave.lexicons import lexicon

_MAX_CHARACTERS = 1500
_MAX_HEADLINE_CHARACTERS = 120
_TITLE_PARTS = re.compile(r" [|–—·-] |[:|：]|(?<=[.!]) ")


def is_error_page(status_code: int | None, parsed: ParsedText) -> bool:
    """Many crawlers pass no status on, and many robot checks answer 200, so the text counts too."""
    if status_code is not None and not 200 <= status_code < 300:
        return True
    if len(parsed.text) > _MAX_CHARACTERS:
        return False
    headlines = parsed.title or "", parsed.text.strip().partition("\n")[0]
    return any(
        _headline().fullmatch(part.strip("#*.…!。！ \r\ufeff"))
        for headline in headlines
        for part in _TITLE_PARTS.split(headline[:_MAX_HEADLINE_CHARACTERS])
    )


@cache
def _headline() -> re.Pattern[str]:
    lists = lexicon("error_pages")
    error, reason = "|".join(lists["error"]), "|".join(lists["reason"])
    code = rf"(?:http )?(?:(?:{error}) ?)?[45]\d\d(?: ?(?:{error}))?"
    return re.compile(rf"(?:{code}\W{{0,3}})?(?:{reason})(?: ?\(?{code}\)?)?|{code}", re.I)
