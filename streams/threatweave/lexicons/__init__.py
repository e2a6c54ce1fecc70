"""Every word list, as data: a folder for each language, with a TOML file for each subject.

A file maps a list's name to its entries. The lists of one name are joined across languages, so
adding a language is adding a folder. A language may leave out any file or list.

A bundle holds a copy of the lists that its models were trained with. While the stages run, that
copy takes the files' place. So they must not read a list on import: see `per_lists`.
"""

import json
import sys
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache, wraps
from pathlib import Path
from typing import TypeVar, TypeVarTuple

Lexicon = Mapping[str, list[str]]
Arguments = TypeVarTuple("Arguments")
Built = TypeVar("Built")

FOLDER = Path(__file__).parent

# As interned JSON, which is a cheap key, and the same for all bundles with the same lists.
_held = ContextVar("held_lists", default="{}")


class HeldLists:
    """Lists by subject, to be read in place of the files."""

    def __init__(self, lists: Mapping[str, Lexicon]) -> None:
        self._encoded = sys.intern(json.dumps(lists))

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """For this thread alone."""
        token = _held.set(self._encoded)
        try:
            yield
        finally:
            _held.reset(token)


def per_lists(build: Callable[[*Arguments], Built]) -> Callable[[*Arguments], Built]:
    """Like `lru_cache`, for a function whose result also depends on the lists in force."""

    @lru_cache(maxsize=256)
    def built(_lists: str, *arguments: *Arguments) -> Built:
        return build(*arguments)

    @wraps(build)
    def cached(*arguments: *Arguments) -> Built:
        return built(_held.get(), *arguments)

    return cached


@per_lists
def lexicon(subject: str) -> Lexicon:
    """The subject's lists: those in force, and the files' for any others."""
    return {**lexicon_on_file(subject), **json.loads(_held.get()).get(subject, {})}


@cache
def lexicon_on_file(subject: str) -> Lexicon:
    """The lists of `<language>/<subject>.toml`, in the order of the languages' codes."""
    lists: defaultdict[str, list[str]] = defaultdict(list)
    for path in sorted(FOLDER.glob(f"*/{subject}.toml")):
        for name, entries in tomllib.loads(path.read_text(encoding="utf-8")).items():
            lists[name] += entries
    return dict(lists)
