"""Zip files, opened under the limits."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from threatweave.domain.errors import BadInputError
from threatweave.ingest.limits import MAX_FILE_BYTES, MAX_ZIP_ENTRIES, refuse_past

ZIP_MAGIC = b"PK\x03\x04"
_DIRECTORY_ENTRY = b"PK\x01\x02"
_ENCRYPTED = 1


class Unpacked:
    """Counts all that one document unpacks to, so that many small bombs are one large one."""

    def __init__(self) -> None:
        self._bytes = 0

    def add(self, size: int) -> None:
        self._bytes += size
        refuse_past(MAX_FILE_BYTES, self._bytes, what="the decompressed content", unit="bytes")


class Archive:
    def __init__(self, data: bytes, unpacked: Unpacked) -> None:
        refuse_past(MAX_ZIP_ENTRIES, data.count(_DIRECTORY_ENTRY), what="the zip", unit="entries")
        self._unpacked = unpacked
        with _damage():
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        self._entries = {_key(e.filename): e for e in self._zip.infolist() if not e.is_dir()}

    @property
    def names(self) -> list[str]:
        return [entry.filename for entry in self._entries.values()]

    def __contains__(self, name: str) -> bool:
        return _key(name) in self._entries

    def read(self, name: str) -> bytes:
        """A bomb is refused by the size that it states, and is never unpacked further than that."""
        entry = self._entries[_key(name)]
        if entry.flag_bits & _ENCRYPTED:
            raise BadInputError("the zip needs a password", "unsupported")
        # The library unpacks the other methods without a bound.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadInputError("the zip is packed by a method other than deflate", "unsupported")
        self._unpacked.add(entry.file_size)
        with _damage(), self._zip.open(entry) as stream:
            return stream.read(entry.file_size + 1)


def _key(name: str) -> str:
    return name.replace("\\", "/").lower()


@contextmanager
def _damage() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError, RuntimeError):
        raise BadInputError("the file is damaged or cut short") from None
