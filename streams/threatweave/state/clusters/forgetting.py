"""The forget list: identifiers that are known only by a keyed hash, and their removal."""

import hashlib
import re
import secrets
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from msgspec.structs import replace

from threatweave.domain.clusters import AnalystLink, Evidence, Forget, PageEvidence
from threatweave.domain.errors import SetupError
from threatweave.settings.clusters import ClusterOptions

ANY_TYPE = "*"

# A shorter one, such as `forum`, would take with it the URL of every page of forum.example.
_SHORTEST_PART = 8
_PIECES_A_PART = 8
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


class _Key:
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

    def __init__(self, records: Iterable[Forget], secret: bytes) -> None:
        self.records = list(records)
        self._digests = {record.digest for record in self.records}
        self._in_text = self._digests | {r.spelling for r in self.records if r.spelling}
        self._secret = secret
        # Entries from before a secret was set stay in force.
        candidates = [
            _Key(salt, known)
            for salt in sorted({record.salt for record in self.records})
            for known in {secret, b""}
        ]
        checks = {record.key_check for record in self.records}
        self._keys = [key for key in candidates if key.check in checks]
        self.is_readable = checks <= {key.check for key in self._keys}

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
        key = _Key(self._keys[0].salt if self._keys else secrets.token_hex(16), self._secret)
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

    def scrub(self, record: Evidence) -> Evidence:
        """The record without anything forgotten; the same object if it was clean."""
        if not self._keys or isinstance(record, Forget):
            return record
        if isinstance(record, PageEvidence):
            return self._scrub_page(record)
        if record.pair and any(map(self.holds, record.pair)):
            return AnalystLink(subject=record.subject, observed_at=record.observed_at)
        return replace(record, note="") if self._shows(record.note, set()) else record

    def _scrub_page(self, page: PageEvidence) -> PageEvidence:
        gone = {name for group in page.groups for name in group.members if self.holds(name)}
        hide_id, hide_url = self._shows(page.document_id, gone), self._shows(page.url, gone)
        if not (gone or hide_id or hide_url):
            return page
        groups = [
            replace(group, members=members)
            for group in page.groups
            if len(members := [name for name in group.members if name not in gone]) > 1
        ]
        if not groups:
            return PageEvidence(subject=page.subject, observed_at=page.observed_at)
        return replace(
            page,
            groups=groups,
            document_id="" if hide_id else page.document_id,
            url=None if hide_url else page.url,
        )

    def _shows(self, text: str | None, gone: set[str]) -> bool:
        """A profile's address often spells out its owner's handle."""
        if not text:
            return False
        text = unquote(text).lower()
        return any(_spelling(name) in text for name in gone) or any(
            key.digest(f"{ANY_TYPE}:{word}") in self._in_text
            for word in _words(text)
            for key in self._keys
        )


def _spelling(name: str) -> str:
    return name.partition(":")[2].lower().lstrip("+")


def _words(text: str) -> Iterator[str]:
    """What could be an identifier's value: `profile-quiet_heron.html` holds `quiet_heron`."""
    for word in re.findall(r"[\w@.+-]+", text):
        yield word.strip("@.")
        if len(word) > _SHORTEST_PART:
            pieces = [piece.span() for piece in _PIECE.finditer(word)]
            for index, (start, _) in enumerate(pieces):
                for _, end in pieces[index : index + _PIECES_A_PART]:
                    if _SHORTEST_PART <= end - start < len(word):
                        yield word[start:end]
