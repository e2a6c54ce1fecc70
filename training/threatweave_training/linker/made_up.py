"""Made-up people and organisations, whose identifiers the rules find as they would real ones."""

import random
import string
from collections.abc import Mapping
from typing import NamedTuple

import base58

from threatweave.domain.entities import IDENTIFIER_TYPES, Identifier
from threatweave_training.linker.pages import coined_word

_BASE58_VERSIONS = {"bitcoin": 0, "litecoin": 0x30, "tron": 0x41}
_LONGEST_HANDLE = 15


class Name(NamedTuple):
    written: str
    short: str
    """What friends say: a given name, or a family name with a title."""
    given: str
    family: str
    """Both in small Latin letters. An organisation may have no second word."""


class Holder:
    """In a layout, `holder.email` and `holder.email2` are two values, made on first use.

    Some holders have one handle everywhere, some vary their name, and some never use it.
    """

    def __init__(
        self,
        name: Name,
        words: Mapping[str, list[str]],
        rng: random.Random,
        *,
        is_person: bool,
        host: str = "",
    ) -> None:
        self._name, self._words, self._rng = name, words, rng
        self._kind = "person" if is_person else "organisation"
        self._values: dict[str, str] = {}
        self.identifiers: set[Identifier] = set()
        self.name, self.short = name.written, name.short
        self.named_share = rng.choice((0.0, 0.5, 0.8, 0.9, 1.0, 1.0))
        self._steady_share = rng.choice((0.0, 0.3, 0.6, 0.9))
        self.nick = self._new_handle()
        label = name.given + name.family if rng.random() < 0.8 else coined_word(rng)
        self.host = host or f"{label}.{self._word('host_endings')}"
        self._is_at_host = rng.random() < (0.85 if host or not is_person else 0.15)

    def _word(self, kind: str) -> str:
        return self._rng.choice(self._words[kind])

    def _spelled(self, forms: str) -> str:
        rng = self._rng
        return self._word(forms).format(
            given=self._name.given,
            family=self._name.family,
            number=rng.randint(1, rng.choice((99, 2000))),
            word=self._word("words"),
            coined=coined_word(rng),
            hex=f"{rng.getrandbits(32):08x}",
        )

    def _new_handle(self) -> str:
        is_named = self._rng.random() < self.named_share
        return self._spelled(f"{self._kind}_handles" if is_named else "nicknames")

    def _handle(self) -> str:
        return self.nick if self._rng.random() < self._steady_share else self._new_handle()

    def _digits(self, length: int) -> str:
        return "".join(self._rng.choices(string.digits, k=length))

    def _mailbox(self) -> str:
        rng = self._rng
        if self._is_at_host:
            # A person's second mailbox is elsewhere.
            self._is_at_host = self._kind != "person"
            return f"{self._spelled(f'{self._kind}_mailboxes')}@{self.host}"
        host = self._word("mail_hosts").format(coined=coined_word(rng))
        return f"{self._qq_number() if host == 'qq.com' else self._handle()}@{host}"

    def _qq_number(self) -> str:
        return self._values.setdefault("", str(self._rng.randint(10**8, 3 * 10**9)))

    def _new(self, kind: str) -> str:
        rng = self._rng
        if kind == "email":
            return self._mailbox()
        if kind == "phone":
            return self._word("phones").format(self._digits(4))
        if kind == "qq":
            return f"5{self._digits(8)}" if "qq" in self._values else self._qq_number()
        if kind == "ethereum":
            return f"0x{rng.getrandbits(160):040x}"
        if kind == "pgp_fingerprint":
            return f"{rng.getrandbits(160):040X}"
        if kind in _BASE58_VERSIONS:
            payload = bytes([_BASE58_VERSIONS[kind]]) + rng.randbytes(20)
            return base58.b58encode_check(payload).decode()
        if kind == "linkedin" and self._kind == "person" and rng.random() < 0.8:
            return self._spelled("linkedin_handles")
        handle = self._handle()[:_LONGEST_HANDLE].ljust(6, "x")
        return handle.replace("_", "-").strip("-") if kind == "github" else handle

    def own(self, kind: str, value: str) -> str:
        """Gives the holder a value, and returns it as it was written."""
        normal = value if kind in _BASE58_VERSIONS else value.lower()
        if kind == "phone":
            digits = "".join(filter(str.isdigit, value)).lstrip("0")
            normal = ("+" if value[0] == "+" else "+86") + digits
        self.identifiers.add(Identifier(kind, normal))
        return value

    def __getattr__(self, slot: str) -> str:
        kind = slot.rstrip(string.digits)
        if kind not in IDENTIFIER_TYPES:
            raise AttributeError(slot)
        if slot not in self._values:
            self._values[slot] = self.own(kind, self._new(kind))
        return self._values[slot]
