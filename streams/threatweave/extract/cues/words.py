"""The words that name a platform, in English, Chinese and Russian, slang included."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import re2
from msgspec import Struct

_WORDS = {
    "telegram": """telegram telegramm tg tgram 电报 電報 纸飞机 紙飛機 飞机号 飛機號
        телеграм* телег* тг""",
    "discord": "discord дискорд*",
    "twitter": "twitter 推特 твиттер* твитер*",
    "github": "github гитхаб*",
    "reddit": "reddit реддит*",
    "facebook": "facebook fb 脸书 臉書 фейсбук* фб",
    "instagram": "instagram insta ig инстаграм* инста инсте инсту инсты инст",
    "linkedin": "linkedin 领英 領英 линкедин*",
    "vk": "vk vkontakte вк вконтакте",
    "wechat": "wechat weixin vx wx 微信 威信 薇信 徽信 v信 加v +v 卫星号 绿泡泡 вичат*",
    "qq": "qq 扣扣 企鹅 企鵝 q号 q群 加q 🐧",
    "jabber": "jabber xmpp jid jabb жаббер* джаббер* жаба жабу жабе жабы жабер*",
    "email": "email e-mail mail mailto 邮箱 邮件 郵箱 信箱 电邮 почт* мыло емейл*",
    "tox": "tox qtox toxid токс*",
    "pgp_fingerprint": "pgp gpg openpgp gnupg openpgp4fpr",
    "phone": """phone telephone tel mobile mob cell call whatsapp viber hotline sms fax
        电话 電話 手机 手機 热线 熱線 致电 拨打 座机 号码 號碼 联系方式 传真
        тел телефон* моб звони* позвони* звонок номер* ватсап* вотсап* вайбер*""",
}
# These also mean something else, so a plain word after them is never a handle.
_SLANG = {
    "telegram": "tele tlg 飞机 飛機 ✈",
    "discord": "dc disc дс диск",
    "twitter": "x tw twt tweet 推",
    "github": "gh",
    "instagram": "ins",
    "medium": "medium",
    "wechat": "微 薇 v我 v: v： 卫星",
    "qq": "扣 q",
    "phone": "联系 聯繫 打 т.",
}
# In Chinese and Russian, an @name to write to with no platform named is on Telegram.
_IMPLIED = {
    "telegram": "客服 频道 頻道 私聊 联系 пиши* напиши* писать связь связи обращ* лс личку канал*"
}

_LETTER = re.compile("[A-Za-zА-яЁё]")
# Inside Base64 or a path, short cues turn up by chance.
_ENCODED = re.compile(r"[A-Za-z0-9][+/][A-Za-z]{1,3}[+/0-9]|.[A-Za-z0-9]\+[vV]|./[a-z]+/")
_RUSSIAN_ENDING = "[а-яё]{0,4}"


class PlatformWord(Struct, frozen=True, gc=False):
    type: str
    start: int
    end: int
    is_slang: bool = False
    is_implied: bool = False


def _pattern(word: str) -> str:
    body = re.escape(word.rstrip("*")) + (_RUSSIAN_ENDING if word.endswith("*") else "")
    return rf"(?:\b|_){body}" if word[0].isascii() and word[0].isalpha() else body


@cache
def _lexicon() -> tuple[Any, dict[str, list[tuple[str, bool, bool]]]]:
    meanings: dict[str, list[tuple[str, bool, bool]]] = {}
    for table in (_WORDS, _SLANG, _IMPLIED):
        for kind, words in table.items():
            for word in words.split():
                meanings.setdefault(word, []).append((kind, table is not _WORDS, table is _IMPLIED))
    # A cue of one Chinese character counts only before a value, or common words would match.
    patterns = [
        _pattern(word)
        + (
            "[ :：号]*[0-9A-Za-z@]"
            if len(word) == 1 and word.isalpha() and not word.isascii()
            else ""
        )
        + (r"(?:\b|[0-9]{5})" if word[-1].isascii() and word[-1].isalpha() else "")
        for word in sorted(meanings, key=len, reverse=True)
    ]
    return re2.compile(f"(?i){'|'.join(patterns)}".encode()), meanings


@lru_cache(maxsize=1024)
def _entry(written: str) -> tuple[str, int] | None:
    """The word of the lexicon that a match starts with, and how much of the match it covers."""
    meanings = _lexicon()[1]
    for length in range(len(written), 0, -1):
        if written[:length] in meanings:
            return written[:length], length
        if f"{written[:length]}*" in meanings:
            return f"{written[:length]}*", len(written)
    return None


def find_cues(text: str) -> Iterator[PlatformWord]:
    pattern, meanings = _lexicon()
    # Searching bytes and counting the characters here is several times faster than RE2's way.
    encoded = text.encode(errors="replace")
    byte = start = 0
    for match in pattern.finditer(encoded):
        first, last = match.span()
        first += encoded.startswith(b"_", first)
        start += len(encoded[byte:first].decode())
        byte = first
        if not (entry := _entry(encoded[first:last].decode().lower())):
            continue
        word, end = entry[0], start + entry[1]
        if "а" <= word[0] <= "я" and (
            _LETTER.match(text[start - 1 : start]) or (word[-1] != "." and _LETTER.match(text, end))
        ):
            continue
        if _ENCODED.match(text, max(0, start - 2)):
            continue
        for kind, is_slang, is_implied in meanings[word]:
            yield PlatformWord(kind, start, end, is_slang, is_implied)
