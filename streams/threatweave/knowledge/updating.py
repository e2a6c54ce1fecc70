"""Takes newer galaxies and warning lists from a folder. Nothing is downloaded."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from threatweave.domain.errors import SetupError
from threatweave.knowledge.cache import write_atomically
from threatweave.knowledge.catalogue import (
    SHIPPED_CATALOGUE,
    encode_catalogue,
    load_catalogue,
    updates_folder,
)
from threatweave.knowledge.galaxies import GALAXIES, read_galaxy
from threatweave.knowledge.lists import WarningList, list_names, newest_list, updated_list_path


def versions() -> Iterator[tuple[str, int, int]]:
    """The name, the version and the size of each galaxy."""
    for name, galaxy in load_catalogue().items():
        yield name, galaxy.version, len(galaxy.entries) + len(galaxy.techniques)


def update_from(folder: Path) -> list[str]:
    """Returns the names of what changed. One unreadable file changes nothing."""
    catalogue, files, changed, found = load_catalogue(), dict[Path, bytes](), [], False
    lists = list_names()
    for path in sorted(folder.rglob("*.json")):
        try:
            if path.stem in GALAXIES and path.parent.name != "galaxies":
                found, galaxy = True, read_galaxy(path)
                if path.stem not in catalogue or galaxy.version > catalogue[path.stem].version:
                    catalogue[path.stem] = galaxy
                    files[updates_folder() / SHIPPED_CATALOGUE.name] = encode_catalogue(catalogue)
                    changed.append(path.stem)
            elif path.name == "list.json" and (name := path.parent.name) in lists:
                found, given = True, msgspec.json.decode(path.read_bytes(), type=WarningList)
                if given.version > newest_list(name).version:
                    files[updated_list_path(name)] = msgspec.json.encode(given)
                    changed.append(name)
        except (OSError, ValueError) as error:
            raise SetupError(f"cannot read {path}: {error}") from error
    if not found:
        raise SetupError(f"{folder} holds no copy of misp-galaxy or of misp-warninglists")
    try:
        for path, data in files.items():
            write_atomically(path, data)
    except OSError as error:
        raise SetupError(f"cannot write to {updates_folder()}: {error.strerror}") from error
    return changed
