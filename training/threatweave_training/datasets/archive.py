"""The corpora that are chosen from one public archive of crawled pages.

The pages are their publishers'. We keep only their paths, in the labels and in `data/indexes`.
"""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from threatweave_training.datasets.examples import OWN_DATA

_PAGE = re.compile(r"---\n(.*?)\n---\n(.*)", re.DOTALL)


def page_message(identifier: str, path: Path) -> dict[str, Any]:
    """An archived page as an input message."""
    _, header, content, _ = _PAGE.split(path.read_text(encoding="utf-8"), maxsplit=1)
    fields = dict(line.split(": ", 1) for line in header.split("\n") if ": " in line)
    return {name: fields[name] for name in ("title", "url", "source")} | {
        "id": identifier,
        "published_at": fields["date"],
        "content_type": "text/markdown",
        "content": content,
    }


def _index(corpus: str) -> dict[str, list[str]]:
    """Each page's path, and the other columns of its row."""
    lines = (OWN_DATA / "indexes" / f"{corpus}.tsv").read_bytes().splitlines()
    return {path: columns for path, *columns in (line.decode().split("\t") for line in lines)}


def _labelled_pages() -> dict[str, str]:
    """The path of each article of the feed that has labels, by its id."""
    folders = ("articles", "conduct", "indicators", "mentions")
    files = [file for folder in folders for file in OWN_DATA.glob(f"{folder}/*.jsonl")]
    decoder = msgspec.json.Decoder()
    rows = (row for file in sorted(files) for row in decoder.decode_lines(file.read_bytes()))
    return {row["id"]: row["path"] for row in rows if row.get("path", "").startswith("archive/")}


def _write_rows(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    path.write_bytes(msgspec.json.Encoder().encode_lines(rows))


def feed_paths() -> list[str]:
    return list(_labelled_pages().values())


def build_feed(archive: Path, folder: Path) -> None:
    messages = (
        page_message(identifier, archive / path) | {"path": path}
        for identifier, path in _labelled_pages().items()
    )
    _write_rows(folder / "labelled.jsonl", messages)


def report_paths() -> list[str]:
    return list(_index("reports-zh"))


def build_reports(archive: Path, folder: Path) -> None:
    for path, (name,) in _index("reports-zh").items():
        shutil.copyfile(archive / path, folder / name)


def tagged_paths() -> list[str]:
    return list(_index("tags-zh"))


def build_tagged_titles(archive: Path, folder: Path) -> None:
    rows = []
    for path, tags in _index("tags-zh").items():
        page = page_message(path, archive / path)
        rows.append({"title": page["title"], "tags": tags, "date": page["published_at"]})
    _write_rows(folder / "titles.jsonl", rows)
