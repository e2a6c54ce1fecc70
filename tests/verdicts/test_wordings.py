"""Other wordings of the contexts that mislead a verdict."""

import hashlib
import re
from pathlib import Path

import pytest

_MARKED = re.compile(r"\{([+-])([^}\n]+)\}")
_TEXT = re.sub(
    r"#(\d)\b",
    lambda slot: hashlib.sha1(slot[0].encode() + b"made up").hexdigest(),
    Path(__file__).with_name("wordings.txt").read_text(encoding="utf-8"),
)
PASSAGES = dict(block.split("\n", 1) for block in _TEXT.split("\n== ")[1:])


@pytest.mark.parametrize("enricher", ["rules_only", "in_process"])
@pytest.mark.parametrize("name", PASSAGES)
def test_wording(request, enricher, name):
    text = "A trojan spreads by phishing.\n\n" + _MARKED.sub(r"\2", PASSAGES[name])
    events = request.getfixturevalue(enricher).enrich(text).entities
    verdicts = {event.entity.value.lower(): event.entity for event in events}
    for sign, written in _MARKED.findall(PASSAGES[name]):
        entity = verdicts[
            (written.replace("[.]", ".").replace(" [at] ", "@").replace("hxxp", "http")).lower()
        ]
        assert (entity.verdict == "malicious") == (sign == "+"), (written, entity.verdict_reason)
