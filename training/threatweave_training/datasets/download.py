"""Fetches a corpus from its repository, at one commit."""

import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from threatweave.domain.errors import SetupError

HOST = "https://github.com"
_SPECIAL_IN_A_PATTERN = re.compile(r"[\\*?\[ ]")


class Upstream(NamedTuple):
    repository: str
    commit: str
    paths: Callable[[], Sequence[str]] | None = None
    """The files or folders to fetch, where the whole repository is too much."""
    build: Callable[[Path, Path], None] | None = None
    """Makes the corpus in the second folder from the fetched files in the first."""


def download(upstream: Upstream, folder: Path) -> None:
    """The folder appears only when it is whole."""
    url = f"{HOST}/{upstream.repository}.git"
    paths = upstream.paths() if upstream.paths else ()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        fetched, built = Path(scratch, "fetched"), Path(scratch, "built")
        fetched.mkdir()
        try:
            _check_out(url, upstream.commit, paths, fetched)
        except (OSError, subprocess.CalledProcessError) as error:
            raise SetupError(f"git could not fetch {url}; put the corpus in {folder}") from error
        if missing := [path for path in paths if not (fetched / path).exists()]:
            raise SetupError(f"{url} lacks {len(missing)} of the paths, such as {missing[0]}")
        if upstream.build:
            built.mkdir()
            upstream.build(fetched, built)
        (built if upstream.build else fetched).rename(folder)


def _check_out(url: str, commit: str, paths: Sequence[str], folder: Path) -> None:
    def git(*arguments: str, stdin: str = "") -> None:
        command = ["git", "-c", "core.autocrlf=false", *arguments]
        subprocess.run(command, cwd=folder, input=stdin.encode(), check=True, capture_output=True)

    git("init")
    git("remote", "add", "origin", url)
    if paths:
        patterns = ("/" + _SPECIAL_IN_A_PATTERN.sub(r"\\\g<0>", path) for path in paths)
        git("sparse-checkout", "set", "--no-cone", "--stdin", stdin="\n".join(patterns))
    # With the filter only the list of files comes now. The checkout asks for those that it needs.
    git("fetch", "--depth=1", *(["--filter=blob:none"] if paths else []), "origin", commit)
    git("checkout", commit)
