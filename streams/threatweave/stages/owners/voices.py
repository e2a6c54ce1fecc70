"""Who is speaking on a page, and of whom: themselves, the reader, or someone else."""

import re
from collections import Counter

from threatweave.domain.entities import HANDLE_TYPES, WALLET_TYPES

WORD = re.compile(r"([^\W\d_\u4e00-\u9fff][^\W\u4e00-\u9fff]+|[\u4e00-\u9fff]{2,4})")
FIELD_NAMES = frozenset(
    re.findall(
        r"\S+",
        "mail email e-mail tel phone tg btc eth xmr ltc usdt trx xmpp pgp jabber tox session qq "
        "contact wallet insta vx wx 邮箱 电话 手机 微信 电报 飞机 почта тел телефон телеграм",
    )
).union(HANDLE_TYPES, WALLET_TYPES)

_NAME_AND_COLON = re.compile(r"[\W\d]{0,30}?([^\W\d][\w .'-]{0,24}?)[:：>]")
POST_MARK = re.compile(r"\d:\d\d|\d ?楼|楼主|^#\d|\d{4}[-/.年]\d|\bago\b|\bwrote\b|\bsays\b")
NOT_A_NAME = re.compile(
    r"楼主|楼|发表于|【[^】]*】|\b(?:[ap]m|posted|by|on|at|today|yesterday|(?:mon|tues?|wed|thu|fri|sat"
    r"|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))\b"
)
_LONGEST_HEADER = 56

_PERSONS = re.compile(
    r"(\b(?:i|me|my|mine|we|us|our|ours|я|мне|меня|мо[йяёеи]|наш\w*|нам)\b|我|本人|本店|本站)"
    r"|(\b(?:he|him|his|she|her|hers|they|them|their|theirs|он|она|его|её|ему|их)\b|他|她|对方)"
    r"|(\b(?:your|yours|ваш\w*|тво[йяё])\b|你的|您的)"
    r"|(\b(?:scam|fake|impost|imperson|fraud|attacker|мошен|кидал|фейк)|骗子|假冒|冒充|攻击者)"
    r"|(\b(?:escrow|admin|moderat|staff|гарант|админ)|担保|管理员|版主|站长|©)"
    r"|(\b(?:friend|partner|colleague|brother|sister|wife|husband|друг|коллег)|朋友|同事|合伙)"
)


def speaker_turns(text: str) -> list[tuple[int, str]]:
    """Where each turn starts, and its speaker: `name:`, a post's header, or a name on its own."""
    lines = [(line.start(), line[0].strip().lower()) for line in re.finditer(r".+", text)]
    repeats = Counter(line for _, line in lines)
    turns = []
    for start, line in lines:
        if len(line) <= _LONGEST_HEADER and POST_MARK.search(line):
            match = WORD.search(NOT_A_NAME.sub(" ", line))
        else:
            match = _NAME_AND_COLON.match(line) or (
                WORD.fullmatch(line) if repeats[line] > 1 else None
            )
        if match and FIELD_NAMES.isdisjoint(match[1].split()):
            turns.append((start, match[1]))
    return turns


def persons(before: str, after: str) -> tuple[bool, ...]:
    """Of each kind of person: is it the last one named, named just before, or named next?"""
    earlier = list(_PERSONS.finditer(before.lower()))
    last = earlier[-1].lastindex if earlier else None
    near = {match.lastindex for match in earlier if match.end() > len(before) - 40}
    following = _PERSONS.search(after.lower())
    return tuple(
        flag
        for kind in range(1, _PERSONS.groups + 1)
        for flag in (
            kind == last,
            kind in near,
            following is not None and following.lastindex == kind,
        )
    )
