"""What we keep of ATT&CK and the MISP galaxies: the shipped copy, and a user's newer one."""

import gzip
import zlib
from functools import cache
from pathlib import Path

import msgspec
import platformdirs
from msgspec import Struct

from threatweave.domain.entities import Ref
from threatweave.domain.errors import SetupError

SHIPPED_CATALOGUE = Path(__file__).with_name("catalogue.json.gz")
TECHNIQUE_GALAXY = "mitre-attack-pattern"


class GalaxyEntry(Struct, eq=False, array_like=True):
    galaxy: str
    type: str
    ref: Ref
    names: list[str]
    """The entry's own name, then its aliases."""
    systems: tuple[str, ...] = ()
    """What the software runs on, where ATT&CK says."""


class Technique(Struct, frozen=True, array_like=True):
    id: str
    """Its successor's, if it was revoked."""
    name: str
    tactics: tuple[str, ...]


class Galaxy(Struct):
    version: int
    entries: list[GalaxyEntry] = []
    techniques: dict[str, Technique] = {}
    """By every id that they have had."""


Catalogue = dict[str, Galaxy]


def updates_folder() -> Path:
    return platformdirs.user_data_path("threatweave") / "knowledge"


def catalogue_files() -> list[Path]:
    updated = updates_folder() / SHIPPED_CATALOGUE.name
    return [SHIPPED_CATALOGUE, updated] if updated.exists() else [SHIPPED_CATALOGUE]


def load_catalogue() -> Catalogue:
    """The newest of each galaxy, so that an old update does not hold back a new release."""
    catalogue: Catalogue = {}
    for path in catalogue_files():
        try:
            galaxies = msgspec.json.decode(gzip.decompress(path.read_bytes()), type=Catalogue)
        except (OSError, EOFError, ValueError, zlib.error) as error:
            raise SetupError(f"{path} is damaged: delete it, and update again") from error
        for name, galaxy in galaxies.items():
            if name not in catalogue or galaxy.version >= catalogue[name].version:
                catalogue[name] = galaxy
    return catalogue


def encode_catalogue(catalogue: Catalogue) -> bytes:
    return gzip.compress(msgspec.json.encode(catalogue), mtime=0)


@cache
def techniques() -> dict[str, Technique]:
    return load_catalogue()[TECHNIQUE_GALAXY].techniques
