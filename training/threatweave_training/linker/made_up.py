"""Made-up people and organisations, whose identifiers the rules find as they would real ones."""

import random
import string

from threatweave.domain.entities import Identifier
from threatweave_training.linker.pages import coined_word

_PROFILES = {
    "github": "https://github.com/",
    "twitter": "https://twitter.com/",
    "linkedin": "https://www.linkedin.com/in/",
    "telegram": "https://t.me/",
    "facebook": "https://www.facebook.com/",
    "instagram": "https://www.instagram.com/",
}
_HANDLE_FORMS = ("{0}{1}", "{0:.1}{1}", "{0}{1:.1}", "{1}{0:.1}", "{0}{2}", "{1}{2}", "{0}{1}{2}")
_ROLE_MAILBOXES = (
    "info",
    "contact",
    "team",
    "office",
    "press",
    "security",
    "billing",
    "hi",
    "help",
)
_SHARED_HOSTS = ("example.com", "example.net")


class Holder:
    """Some take their handles from their name, and others never do."""

    def __init__(self, name: str, host: str | None, rng: random.Random) -> None:
        self.name, self._rng = name, rng
        self.identifiers: list[Identifier] = []
        words = name.lower().split() if name.isascii() else [coined_word(rng)]
        self._words = words[0], words[-1] if len(words) > 1 else ""
        self._habit = rng.choice((0.0, 0.0, 0.6, 0.9))
        self._host = host or rng.choice((*_SHARED_HOSTS, f"{coined_word(rng)}.example.org"))
        self.has_role_mailboxes = False

    def name_handles(self) -> None:
        """From now on every handle tells the name."""
        self._habit = 1.0

    def _handle(self) -> str:
        rng = self._rng
        number = rng.randint(10, 999)
        if rng.random() >= self._habit:
            return coined_word(rng) + rng.choice(("", str(number)))
        forms = _HANDLE_FORMS if self._words[1] else ("{0}", "{0}hq", "{0}{2}")
        return rng.choice(forms).format(*self._words, number).ljust(5, "x")[:15]

    def _digits(self, length: int) -> str:
        return "".join(self._rng.choices(string.digits, k=length))

    def new(self, kind: str) -> str:
        """Another identifier of this owner, as a page writes it."""
        rng, prefix = self._rng, _PROFILES.get(kind, "")
        if kind == "email":
            user = rng.choice(_ROLE_MAILBOXES) if self.has_role_mailboxes else self._handle()
            value = f"{user}@{self._host}"
        elif kind == "phone":
            value = f"+1{rng.choice((202, 312, 415, 617))}55501{self._digits(2)}"
        elif kind == "qq":
            value = f"3{self._digits(8)}"
        elif kind == "ethereum":
            value = f"0x{rng.getrandbits(160):040x}"
        else:
            value = self._handle() + ("" if prefix else self._digits(2))
        self.identifiers.append(Identifier(kind, value))
        return prefix + value
