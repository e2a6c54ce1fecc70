"""Every word list, as data: a folder for each language, with a TOML file for each subject.

A file maps a list's name to its entries. The lists of one name are joined across languages, so
adding a language is adding a folder. A language may leave out any file or list.
"""

import tomllib
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path

Lexicon = Mapping[str, list[str]]

FOLDER = Path(__file__).parent


@cache
def lexicon(subject: str) -> Lexicon:
    """The lists of `<language>/<subject>.toml`, in the order of the languages' codes."""
    lists: defaultdict[str, list[str]] = defaultdict(list)
    for path in sorted(FOLDER.glob(f"*/{subject}.toml")):
        for name, entries in tomllib.loads(path.read_text(encoding="utf-8")).items():
            lists[name] += entries
    return dict(lists)
