"""Indexes that take a second to build from their packages, kept in the user's cache folder."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import metadata, util
from pathlib import Path
from typing import TypeVar

import msgspec
import platformdirs

from threatweave.domain.errors import SetupError

Index = TypeVar("Index")


def package_folder(package: str) -> Path:
    """Found without importing the package, which would load more than its data."""
    spec = util.find_spec(package)
    if spec is None or spec.origin is None:
        raise SetupError(f"the package {package} is not installed")
    return Path(spec.origin).parent


def cached_index(
    name: str,
    kind: type[Index],
    build: Callable[[], Index],
    *,
    packages: Iterable[str],
    sources: Iterable[Path],
    words: object = None,
) -> Index:
    """Loads the index, or builds it when the packages, our own sources or the words changed.

    The cache only saves time: a damaged file is replaced, and a folder that cannot be written is
    done without.
    """
    key = hashlib.sha256(repr([*map(metadata.version, packages), words]).encode())
    for source in sources:
        key.update(source.read_bytes())
    path = platformdirs.user_cache_path("threatweave") / f"{name}-{key.hexdigest()[:16]}.msgpack"
    with suppress(OSError, ValueError):
        return msgspec.msgpack.decode(path.read_bytes(), type=kind)
    index = build()
    with suppress(OSError):
        write_atomically(path, msgspec.msgpack.encode(index))
    return index


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / path.name
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
