"""The texts that the sections share. No two documents of a workload are alike."""

import base64
import gzip
import json
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from threatweave.ingest.fields import document_from_fields
from threatweave.ingest.text import parse

Message = dict[str, str]

ENGLISH, CHINESE, PAGES, POSTS = "English reports", "Chinese reports", "HTML pages", "Short posts"
ARTICLES, PDFS = "Crawled English articles", "PDF reports"
LONGEST_WORD = 1000


class Workload(NamedTuple):
    name: str
    messages: list[Message]
    texts: list[str]
    """What a model reads: for HTML and PDF, the extracted text."""

    @property
    def kilobytes(self) -> float:
        return sum(len(text.encode()) for text in self.texts) / 1000

    def split(self, kilobytes: float) -> tuple["Workload", "Workload"]:
        """The fewest documents that hold this much, and the rest."""
        sizes = accumulate(len(text.encode()) / 1000 for text in self.texts)
        count = 1 + sum(size < kilobytes for size in sizes)
        return (
            Workload(self.name, self.messages[:count], self.texts[:count]),
            Workload(self.name, self.messages[count:], self.texts[count:]),
        )

    def first(self, kilobytes: float) -> "Workload":
        return self.split(kilobytes)[0]


def workload(name: str, contents: Iterable[str], content_type: str) -> Workload:
    messages = [
        {"id": f"{name}-{number}", "content": content, "content_type": content_type}
        for number, content in enumerate(dict.fromkeys(contents))
    ]
    texts = [parse(document_from_fields(message, kind="report")).text for message in messages]
    return Workload(name, messages, texts)


def real_pdfs(data_dir: Path) -> Workload:
    paths = sorted(data_dir.glob("real-files/*.pdf"))
    return workload(PDFS, (base64.b64encode(path.read_bytes()).decode() for path in paths), "pdf")


def workloads(data_dir: Path) -> dict[str, Workload]:
    def files(folder: str) -> list[bytes]:
        return [path.read_bytes() for path in sorted((data_dir / folder).iterdir())]

    english = [data.decode() for data in files("annoctr/AnnoCTR/all/text")]
    # No model reads an inline image, so its bytes would flatter our rates.
    english = [text for text in english if max(map(len, text.split())) <= LONGEST_WORD]
    lines = (line for n, text in enumerate(english) if n % 5 for line in text.split("\n"))
    feed = gzip.decompress((data_dir / "feed/en-threats.jsonl.gz").read_bytes()).splitlines()
    # The latest are in the test split, so no model has learned from them.
    latest = sorted(map(json.loads, feed), key=lambda row: row["published_at"], reverse=True)[:78]
    every = (
        workload(ARTICLES, (row["content"] for row in latest), "text/markdown"),
        workload(ENGLISH, english[::5], "text/markdown"),
        workload(CHINESE, (data.decode() for data in files("reports-zh")[::3]), "text/markdown"),
        workload(PAGES, (gzip.decompress(data).decode() for data in files("html")), "text/html"),
        workload(POSTS, (line for line in lines if 120 < len(line) < 280), "text/plain"),
    )
    return {load.name: load for load in every}
