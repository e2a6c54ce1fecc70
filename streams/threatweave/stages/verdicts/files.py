"""File names, paths and registry keys that sound machines have too, and firms' own mailboxes."""

import re

from threatweave.lexicons import lexicon, per_lists

_PROGRAM_ENDING = re.compile(r"\.(?:exe|dll|sys|drv|cpl)\Z")


def is_everyday(path: str) -> bool:
    """Blocking it would harm every machine. Under a folder of its own, any name is specific."""
    lists = _lists()
    *folders, name = re.split(r"[\\/]+", path.lower().rstrip("\\/"))
    program = _PROGRAM_ENDING.sub("", name)
    is_system = program in lists["system"] or program.startswith(tuple(lists["system_prefix"]))
    if folders:
        return name in lists["folder"] or (is_system and folders[-1] in lists["system_folder"])
    stem = name.removesuffix(".min.js").rpartition(".")[0] or name.removesuffix(".min.js")
    return is_system or stem in lists["everyday"]


def is_desk(address: str) -> bool:
    return address.partition("@")[0].lower() in _lists()["desk"]


@per_lists
def _lists() -> dict[str, frozenset[str]]:
    return {name: frozenset(entries) for name, entries in lexicon("files").items()}
