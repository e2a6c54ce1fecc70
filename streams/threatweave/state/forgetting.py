"""The forget list: identifiers that are known only by a keyed hash."""

import hashlib
import re
import secrets
from collections.abc import Collection, Iterable, Iterator
from urllib.parse import unquote

from threatweave.domain.entities import IDENTIFIER_TYPES
from threatweave.domain.errors import SetupError
from threatweave.domain.statements import Forget
from threatweave.extract.refang import Refanged
from threatweave.settings.state_options import ClusterOptions

ANY_TYPE = "*"

# A shorter one, such as `forum`, would take with it the URL of every page of forum.example.
SHORTEST_PART = 8
_PIECES_A_PART = 8
_ESCAPED = re.compile(r"(?<![\w%@.+-])[\w@.+-]*%[\w%@.+-]+", re.ASCII)
_SPACED = re.compile(r"(?<!\d)\d{1,4}(?:[ .()-]{1,2}\d{1,8}){1,6}(?!\d)")
_PIECE = re.compile(r"[a-z0-9_]+|[^\Wa-z0-9_]+")


def secret_of(options: ClusterOptions) -> bytes:
    if options.forget_secret_file is None:
        return b""
    try:
        secret = options.forget_secret_file.read_bytes().strip()
    except OSError as error:
        raise SetupError(f"clusters.forget_secret_file: {error.strerror}") from error
    if not secret:
        raise SetupError("clusters.forget_secret_file is empty")
    return secret


class _KeyedHash:
    def __init__(self, salt: str, secret: bytes) -> None:
        key = hashlib.sha256(salt.encode() + b"\0" + secret).digest()
        self._keyed = hashlib.blake2b(key=key, digest_size=16)
        self.salt = salt
        self.check = self.digest("key check")

    def digest(self, name: str) -> str:
        hasher = self._keyed.copy()
        hasher.update(name.lower().encode())
        return hasher.hexdigest()


class ForgetList:
    """Names match whatever their case, and `*:value` matches that value under every type."""

    def __init__(self, records: Iterable[Forget] = (), secret: bytes = b"") -> None:
        self.records = list(records)
        self._digests = {record.digest for record in self.records}
        self._in_text = self._digests | {r.spelling for r in self.records if r.spelling}
        self._secret = secret
        # Entries from before a secret was set stay in force.
        candidates = [
            _KeyedHash(salt, known)
            for salt in sorted({record.salt for record in self.records})
            for known in {secret, b""}
        ]
        checks = {record.key_check for record in self.records}
        self._keys = [key for key in candidates if key.check in checks]
        self.is_readable = checks <= {key.check for key in self._keys}

    def __reduce__(self) -> tuple[type["ForgetList"], tuple[list[Forget], bytes]]:
        return ForgetList, (self.records, self._secret)

    def __bool__(self) -> bool:
        return bool(self._keys)

    def require_secret(self) -> None:
        if not self.is_readable:
            raise SetupError(
                "the forget list was made with a secret that this process does not have:"
                " set clusters.forget_secret_file to it"
            )

    def exceeds(self, earlier: "ForgetList") -> bool:
        return bool(self._digests - earlier._digests or self._in_text - earlier._in_text)

    def new_record(self, name: str, observed_at: int) -> Forget:
        # One salt for the whole list keeps a look-up at one hash.
        key = _KeyedHash(self._keys[0].salt if self._keys else secrets.token_hex(16), self._secret)
        digest = key.digest(name)
        return Forget(
            subject=f"forget/{digest}",
            observed_at=observed_at,
            salt=key.salt,
            key_check=key.check,
            digest=digest,
            spelling=key.digest(f"{ANY_TYPE}:{_spelling(name)}"),
        )

    def records_of(self, name: str) -> list[Forget]:
        digests = {key.digest(name) for key in self._keys}
        return [record for record in self.records if record.digest in digests]

    def holds(self, name: str) -> bool:
        untyped = f"{ANY_TYPE}:{name.partition(':')[2]}"
        return any(
            key.digest(name) in self._digests or key.digest(untyped) in self._digests
            for key in self._keys
        )

    def shows(self, text: str | None, gone: Collection[str] = ()) -> bool:
        """Whether the text spells out a forgotten value, as a profile's address often does.

        The `gone` names are known to be forgotten, so they are found inside any word.
        """
        if not (text and self):
            return False
        text = unquote(text).lower()
        is_plain = any(_spelling(name) in text for name in gone) or self.spellings_in(text)
        return bool(is_plain or self.disguises_in(text))

    def spellings_in(self, text: str) -> set[str]:
        """The forgotten values that stand in the text, in lower case."""
        return set(filter(self._is_spelling, set(_words(text.lower()))))

    def disguises_in(self, text: str) -> set[str]:
        """How the text writes forgotten values that it defangs, escapes or spaces out."""
        refanged = Refanged(text)
        found = {run for run in _ESCAPED.findall(text) if self.spellings_in(unquote(run))}
        found |= {run for run in _SPACED.findall(text) if self._is_spelling(re.sub(r"\D", "", run))}
        if refanged.text != text:
            for word in self.spellings_in(refanged.text):
                for match in re.finditer(re.escape(word), refanged.text, re.IGNORECASE):
                    found.add(text[slice(*refanged.locate(*match.span())[:2])])
        return {written for written in found if not self._is_spelling(written.lower())}

    def _is_spelling(self, word: str) -> bool:
        return any(key.digest(f"{ANY_TYPE}:{word}") in self._in_text for key in self._keys)

    def reaches(self, name: str) -> bool:
        """Whether an entity is forgotten, or is an address or a path with a forgotten value in it.

        An account of the same name on another service is neither.
        """
        if not self:
            return False
        kind, _, value = name.partition(":")
        namesake = {_spelling(name)} if kind in IDENTIFIER_TYPES else set()
        return self.holds(name) or bool(self.spellings_in(unquote(value)) - namesake)


def _spelling(name: str) -> str:
    return name.partition(":")[2].lower().lstrip("+")


def _words(text: str) -> Iterator[str]:
    """What could be an identifier's value: `profile-quiet_heron.html` holds `quiet_heron`."""
    words = set(re.findall(r"[\w@.+-]+", text))
    # Chinese runs into a handle with no space between them.
    words.update(*(re.findall(r"[a-z0-9_@.+-]+", word) for word in words if not word.isascii()))
    for word in words:
        yield from (word.strip("@."), word.strip("@.+-"))
        if len(word) > SHORTEST_PART:
            pieces = [piece.span() for piece in _PIECE.finditer(word)]
            for index, (start, _) in enumerate(pieces):
                for _, end in pieces[index : index + _PIECES_A_PART]:
                    if SHORTEST_PART <= end - start < len(word):
                        yield word[start:end]
