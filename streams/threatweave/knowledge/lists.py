"""The files of MISP's warning lists: those of the package, and a user's newer ones."""

from pathlib import Path

import msgspec
from msgspec import Struct, field

from threatweave.knowledge.cache import package_folder
from threatweave.knowledge.catalogue import updates_folder


class WarningList(Struct):
    version: int
    values: list[str] = field(name="list")


def _packaged_lists() -> Path:
    return package_folder("pymispwarninglists") / "data/misp-warninglists/lists"


def list_names() -> set[str]:
    return {path.name for path in _packaged_lists().iterdir()}


def updated_list_path(name: str) -> Path:
    return updates_folder() / "lists" / f"{name}.json"


def updated_lists() -> list[Path]:
    return sorted(updated_list_path("*").parent.glob("*.json"))


def newest_list(name: str) -> WarningList:
    paths = (_packaged_lists() / name / "list.json", updated_list_path(name))
    copies = (msgspec.json.decode(p.read_bytes(), type=WarningList) for p in paths if p.exists())
    return max(copies, key=lambda copy: copy.version)
