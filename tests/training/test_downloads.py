"""Corpora are fetched and built from git repositories, which are local here."""

import json
import re
import subprocess

import pytest

from tests.training import tiny
from threatweave.domain.errors import SetupError
from threatweave_training.datasets import archive, download, relation_corpora
from threatweave_training.datasets.articles import feed_messages
from threatweave_training.datasets.catalogue import CORPORA, UPSTREAMS, corpus_folder, load_corpus
from threatweave_training.datasets.examples import OWN_DATA

PATH = "archive/2024/05/06/daily/安全站_[Part 1] #2  of 勒索软件!.md"
LOOKALIKE = "archive/2024/05/06/daily/安全站_P #2  of 勒索软件!.md"
TITLE = "[Part 1] #2: 勒索软件 ---"
CONTENT = "\n# Heading\n\n---\n\nText.\n"
PAGE = f"""---
title: {TITLE}
url: https://news.example.org/1
source: 安全站
date: 2025-05-06
fetch_date: 2025-10-06T17:45:07
---
{CONTENT}"""


def git(folder, *arguments):
    author = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    return subprocess.check_output(["git", "-C", folder, *author, *arguments], text=True)


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Puts files in a repository, in place of a corpus's upstream."""
    monkeypatch.setattr(download, "HOST", tmp_path.as_uri())
    for module in (archive, relation_corpora):
        monkeypatch.setattr(module, "OWN_DATA", tmp_path / "own")

    def publish(corpus, files):
        source = tmp_path / f"{UPSTREAMS[corpus].repository}.git"
        for path, text in files.items():
            tiny.write(source / path, text)
        git(source, "init", "-q")
        git(source, "config", "uploadpack.allowFilter", "true")
        git(source, "add", ".")
        git(source, "commit", "-m", "Add")
        commit = git(source, "rev-parse", "HEAD").strip()
        monkeypatch.setitem(UPSTREAMS, corpus, UPSTREAMS[corpus]._replace(commit=commit))

    return publish


def test_a_download_is_whole_or_absent(publish, tmp_path):
    publish("cyner", {"corpus.txt": "text"})
    assert (corpus_folder(tmp_path / "data", "cyner") / "corpus.txt").read_text() == "text"
    with pytest.raises(SetupError, match="could not fetch"):
        download.download(UPSTREAMS["cyner"]._replace(commit="0" * 40), tmp_path / "data/bad")
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["cyner"]


def test_only_the_listed_files_are_transferred(publish, tmp_path):
    publish("cyner", {PATH: "wanted", LOOKALIKE: "not wanted", "README.md": "nor this"})
    folder = tmp_path / "data/part"
    download.download(UPSTREAMS["cyner"]._replace(paths=lambda: [PATH]), folder)
    assert list(folder.rglob("*.md")) == [folder / PATH]
    assert git(folder, "rev-list", "--objects", "--missing=print", "HEAD").count("\n?") == 2


def test_the_feed_is_built_from_the_paths_of_its_labels(publish, tmp_path):
    publish("feed", {PATH: PAGE, LOOKALIKE: PAGE})
    for file, identifier, path in [
        ("articles/feed", "a", PATH),
        ("articles/reports-zh", "b", "000.md"),
        ("indicators/feed", "c", LOOKALIKE),
    ]:
        tiny.write(tmp_path / f"own/{file}.jsonl", json.dumps({"id": identifier, "path": path}))
    messages = feed_messages(tmp_path / "data")
    assert list(messages) == ["a", "c"]
    assert messages["a"] == {
        "id": "a",
        "path": PATH,
        "title": TITLE,
        "url": "https://news.example.org/1",
        "source": "安全站",
        "published_at": "2025-05-06",
        "content_type": "text/markdown",
        "content": CONTENT,
    }


def test_reports_get_the_names_that_their_labels_use(publish, tmp_path):
    publish("reports-zh", {PATH: PAGE})
    tiny.write(tmp_path / "own/indexes/reports-zh.tsv", f"{PATH}\t007.md\n")
    folder = corpus_folder(tmp_path / "data", "reports-zh")
    assert {path.name: path.read_text("utf-8") for path in folder.iterdir()} == {"007.md": PAGE}


def test_titles_come_from_the_pages_and_tags_from_the_index(publish, tmp_path):
    publish("tags-zh", {PATH: PAGE})
    tiny.write(tmp_path / "own/indexes/tags-zh.tsv", f"{PATH}\t安全资讯\t勒索软件\n")
    (example,) = load_corpus("tags-zh", "test", tmp_path / "data")
    assert (example.text, example.labels) == (TITLE, {"malware.ransomware"})


def test_a_path_that_the_archive_lacks_is_named(publish, tmp_path):
    publish("tags-zh", {PATH: PAGE})
    tiny.write(tmp_path / "own/indexes/tags-zh.tsv", f"{PATH}\ta\narchive/gone.md\tb\n")
    with pytest.raises(SetupError, match=r"lacks 1 of the paths, such as archive/gone\.md"):
        corpus_folder(tmp_path / "data", "tags-zh")
    assert not list((tmp_path / "data").iterdir())


def test_cdtier_has_no_sentence_on_both_sides(publish, tmp_path):
    test, same_sentence, other = (
        tiny.cdtier_row("Owl打了Peru和Chile", "Owl", "target_at", "Peru"),
        tiny.cdtier_row("Owl打了Peru和Chile", "Owl", "target_at", "Chile"),
        tiny.cdtier_row("Owl发起Dusk", "Owl", "launch", "Dusk"),
    )
    files = {"train.txt": f"{test}\n", "val.txt": f"{same_sentence}\n{other}\n"}
    publish("cdtier-relations", {f"data/Relation extraction/{n}": t for n, t in files.items()})
    tiny.write(tmp_path / "own/indexes/cdtier-relations.txt", relation_corpora.cdtier_row_id(test))
    folder = corpus_folder(tmp_path / "data", "cdtier-relations")
    assert [relation_corpora.cdtier_relations(folder, split) for split in ("test", "dev")] == [
        {"Owl打了Peru和Chile": [("Owl", "targets", "Peru")]},
        {"Owl发起Dusk": [("Dusk", "attributed-to", "Owl")]},
    ]


def test_every_corpus_and_every_labelled_page_can_be_fetched():
    assert {upstream for upstream, _ in CORPORA.values()} - {None} <= set(UPSTREAMS)
    paths = set(archive.feed_paths())
    for file in OWN_DATA.glob("*/feed*.jsonl"):
        assert {json.loads(line)["path"] for line in file.read_bytes().splitlines()} <= paths
    for path in (*paths, *archive.report_paths(), *archive.tagged_paths()):
        assert re.fullmatch(r"archive/\d{4}/\d\d/\d\d/daily/[^/]+\.md", path)
        assert len(path.rpartition("/")[2].encode()) <= 255
