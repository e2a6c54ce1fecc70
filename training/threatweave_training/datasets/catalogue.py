"""Every corpus by name, and where its files come from."""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from threatweave.domain.errors import SetupError
from threatweave_training.datasets import (
    annoctr,
    attack,
    token_corpora,
    topics,
    tram,
    unlabelled,
    written,
)
from threatweave_training.datasets.examples import OWN_DATA, Example, Split
from threatweave_training.datasets.files import own_file


class Upstream(NamedTuple):
    repository: str
    commit: str


UPSTREAMS = {
    "annoctr": Upstream(
        "boschresearch/anno-ctr-lrec-coling-2024", "d510b6949e1938d47c93a43eedd562dc538439dc"
    ),
    "attack": Upstream("mitre/cti", "421deacb77191b38bdd1bf63268954e93da91365"),
    "cdtier": Upstream("MuYu-z/CDTier", "c5b992f3843bb9c20f5fc499121dca2d465393ab"),
    "cyner": Upstream("aiforsec/CyNER", "37aff53bd7235605638320e0c06de2fb82847070"),
    "eset": Upstream("eset/malware-ioc", "f9c1102417f469167bcb40f24e14badeeaf9dc70"),
    "nd-ner": Upstream("XinyanLi2016/ND-NER", "60e6791124b7532a44096f20f0c343d1fae0a2e1"),
    "security-ner-zh": Upstream(
        "fantomek/security_ner", "2516b4190db83ae92a2f1f0301fb69c8f5612648"
    ),
    "tram": Upstream(
        "center-for-threat-informed-defense/tram", "f29793d8d665f7f552898696e00065ef24a29a20"
    ),
}

CORPORA: dict[str, tuple[str | None, Callable[[Path, Split], list[Example]]]] = {
    "annoctr": ("annoctr", annoctr.annoctr),
    "annoctr-extended": ("annoctr", annoctr.annoctr_extended),
    "annoctr-reports": ("annoctr", annoctr.annoctr_reports),
    "attack-definitions": ("attack", attack.attack_definitions),
    "attack-procedures": ("attack", attack.attack_procedures),
    "cdtier": ("cdtier", token_corpora.cdtier),
    "cyner": ("cyner", token_corpora.cyner),
    "nd-ner": ("nd-ner", token_corpora.nd_ner),
    "report-topics-en": ("annoctr", topics.report_topics),
    "report-topics-zh": ("reports-zh", topics.report_topics),
    "reports-zh": ("reports-zh", unlabelled.reports_zh),
    "security-ner-zh": ("security-ner-zh", token_corpora.security_ner_zh),
    "tags-zh": ("tags-zh", topics.tags_zh),
    "tram": ("tram", tram.tram),
    "tram-sentences": ("tram", tram.tram_sentences),
    "written-everyday": (None, written.written_everyday),
    "written-reports": (None, written.written_reports),
    "written-sensitive": (None, written.written_sensitive),
    "written-techniques": (None, written.written_techniques),
    "written-threats": (None, written.written_threats),
    "written-topics": (None, written.written_topics),
}


def check_out(url: str, commit: str, folder: Path) -> None:
    """One commit's files. The folder appears only when it is whole."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        partial = Path(scratch, folder.name)
        partial.mkdir()
        try:
            for step in (["init"], ["fetch", "--depth=1", url, commit], ["checkout", commit]):
                subprocess.run(["git", *step], cwd=partial, check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise SetupError(f"git could not fetch {url}; put its files in {folder}") from error
        partial.rename(folder)


def corpus_folder(data_dir: Path, upstream: str) -> Path:
    """The upstream's files, downloaded first if they are not there."""
    folder = data_dir / upstream
    if not folder.exists():
        if upstream not in UPSTREAMS:
            raise SetupError(f"{folder} is missing, and has no download: see docs/training.md")
        repository, commit = UPSTREAMS[upstream]
        check_out(f"https://github.com/{repository}.git", commit, folder)
    return folder


def is_at_hand(name: str, data_dir: Path) -> bool:
    """Whether the corpus is ours, is there, or can be downloaded."""
    upstream, _ = CORPORA[name]
    return not upstream or upstream in UPSTREAMS or (data_dir / upstream).exists()


def load_corpus(name: str, split: Split, data_dir: Path) -> list[Example]:
    """`name` is one of ours, or the path of a user's file."""
    if name not in CORPORA:
        if Path(name).is_file():
            return own_file(Path(name), split)
        raise SetupError(f"{name!r} is no file, and none of the corpora {', '.join(CORPORA)}")
    upstream, read = CORPORA[name]
    return read(corpus_folder(data_dir, upstream) if upstream else OWN_DATA, split)
