"""Scores the choice of main content, and the reading of dates, on labelled crawled articles.

python benchmarks/article.py --data-dir DIR [--split train|dev|test]
"""

import argparse
import re
import time
from collections import Counter
from datetime import timedelta
from pathlib import Path

from threatweave.domain.documents import Document
from threatweave.ingest.article.markdown import text_asides
from threatweave.ingest.dates import parse_date
from threatweave.ingest.text import open_doc
from threatweave.text.placeholders import without
from threatweave_training.datasets.articles import Article, labelled_articles

# The feed's own date is the day of the crawl.
CRAWL_DELAY = timedelta(days=14)


def readable(markdown: str) -> str:
    """In lower case, refanged, and without the targets of links."""
    return re.sub(r"\]\([^)\n]*\)|[\[\]\\]", "", markdown).lower().replace("hxxp", "http")


def count(article: Article, counts: Counter[str]) -> None:
    content, labels = article.message["content"], article.labels
    started = time.process_time_ns()
    asides = text_asides(content, article.message["title"])
    counts["nanoseconds"] += time.process_time_ns() - started
    whole, kept = readable(content), readable(without(content, asides))
    counts["characters"] += len("".join(whole.split()))
    counts["characters kept"] += len("".join(kept.split()))
    spellings = {
        "names": [name.forms for name in labels.names],
        "malicious indicators": [(each.value,) for each in labels.indicators if each.malicious],
        "asides' names": [(name,) for name in labels.asides],
    }
    for kind, things in spellings.items():
        for forms in things:
            counts[kind] += any(readable(form) in whole for form in forms)
            counts[f"{kind} kept"] += any(readable(form) in kept for form in forms)
    if date := open_doc(Document(id="", kind="report", content=content)).reference.published_at:
        counts["dates"] += 1
        counts["near"] += abs(parse_date(article.message["published_at"]) - date) <= CRAWL_DELAY


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True)
    parser.add_argument("--split", choices=["train", "dev", "test"], default="test")
    arguments = parser.parse_args()
    articles = labelled_articles(arguments.split, arguments.data_dir)
    counts: Counter[str] = Counter()
    text_asides("Compiles the patterns.")
    for article in articles:
        count(article, counts)
    print(f"{len(articles)} articles, {counts['nanoseconds'] / len(articles) / 1e6:.2f} ms each")
    for kind in ("names", "malicious indicators", "asides' names", "characters"):
        print(f"{kind}: {counts[f'{kind} kept']:,} of {counts[kind]:,} kept")
    print(f"dates: {counts['dates']} read, {counts['near']} within {CRAWL_DELAY.days} days")


if __name__ == "__main__":
    main()
