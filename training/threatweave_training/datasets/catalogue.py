"""Every corpus by name, and where its files come from."""

from collections.abc import Callable
from pathlib import Path

from threatweave.domain.errors import SetupError
from threatweave_training.datasets import (
    annoctr,
    archive,
    attack,
    marked_sentences,
    mentions,
    relation_corpora,
    token_corpora,
    topics,
    tram,
    ttp_mapping,
    unlabelled,
    written,
)
from threatweave_training.datasets.download import Upstream, download
from threatweave_training.datasets.examples import OWN_DATA, Example, Split
from threatweave_training.datasets.files import own_file

_ARCHIVE = ("chainreactors/picker", "a7b8b445074f6453ed080eacae41bb5611258f8a")
_CDTIER = ("MuYu-z/CDTier", "c5b992f3843bb9c20f5fc499121dca2d465393ab")

UPSTREAMS = {
    "annoctr": Upstream(
        "boschresearch/anno-ctr-lrec-coling-2024", "d510b6949e1938d47c93a43eedd562dc538439dc"
    ),
    "attack": Upstream("mitre/cti", "421deacb77191b38bdd1bf63268954e93da91365"),
    "attack-zh": Upstream("seccmd/Attack_CN", "a28030808e6c6b3b5ee3f06e7fbce265bbbc787d"),
    "cdtier": Upstream(*_CDTIER),
    "cdtier-relations": Upstream(
        *_CDTIER,
        lambda: [relation_corpora.CDTIER_RELATIONS],
        relation_corpora.split_cdtier_relations,
    ),
    "ctinexus": Upstream(
        "peng-gao-lab/ctinexus",
        "0c688536d85eae72f6055723492b573b0a1ff865",
        lambda: [relation_corpora.CTINEXUS_PASSAGES],
    ),
    "cyner": Upstream("aiforsec/CyNER", "37aff53bd7235605638320e0c06de2fb82847070"),
    "eset": Upstream("eset/malware-ioc", "f9c1102417f469167bcb40f24e14badeeaf9dc70"),
    "feed": Upstream(*_ARCHIVE, archive.feed_paths, archive.build_feed),
    "nd-ner": Upstream("XinyanLi2016/ND-NER", "60e6791124b7532a44096f20f0c343d1fae0a2e1"),
    "reports-zh": Upstream(*_ARCHIVE, archive.report_paths, archive.build_reports),
    "security-ner-zh": Upstream(
        "fantomek/security_ner", "2516b4190db83ae92a2f1f0301fb69c8f5612648"
    ),
    "tags-zh": Upstream(*_ARCHIVE, archive.tagged_paths, archive.build_tagged_titles),
    "tram": Upstream(
        "center-for-threat-informed-defense/tram", "f29793d8d665f7f552898696e00065ef24a29a20"
    ),
    "ttp-mapping": Upstream(
        "tumeteor/mitre-ttp-mapping", "a16856a6438ca2b7888c5cadfba6d7c854f04a55"
    ),
}

CORPORA: dict[str, tuple[str | None, Callable[[Path, Split], list[Example]]]] = {
    "annoctr": ("annoctr", annoctr.annoctr),
    "annoctr-extended": ("annoctr", annoctr.annoctr_extended),
    "annoctr-reports": ("annoctr", annoctr.annoctr_reports),
    "attack-definitions": ("attack", attack.attack_definitions),
    "attack-procedures": ("attack", attack.attack_procedures),
    "attack-zh": ("attack-zh", attack.attack_zh),
    "cdtier": ("cdtier", token_corpora.cdtier),
    "cyner": ("cyner", token_corpora.cyner),
    "feed-mentions-en": ("feed", mentions.feed_mentions_en),
    "feed-mentions-zh": ("feed", mentions.feed_mentions_zh),
    "feed-techniques": ("feed", marked_sentences.feed_techniques),
    "nd-ner": ("nd-ner", token_corpora.nd_ner),
    "report-mentions-zh": ("reports-zh", mentions.report_mentions_zh),
    "report-topics-en": ("annoctr", topics.report_topics),
    "report-topics-zh": ("reports-zh", topics.report_topics),
    "reports-zh": ("reports-zh", unlabelled.reports_zh),
    "security-ner-zh": ("security-ner-zh", token_corpora.security_ner_zh),
    "tags-zh": ("tags-zh", topics.tags_zh),
    "tram": ("tram", tram.tram),
    "tram-sentences": ("tram", tram.tram_sentences),
    "ttp-mapping": ("ttp-mapping", ttp_mapping.expert_test),
    "vendor-techniques": ("annoctr", marked_sentences.vendor_techniques),
    "written-everyday": (None, written.written_everyday),
    "written-reports": (None, written.written_reports),
    "written-sensitive": (None, written.written_sensitive),
    "written-techniques": (None, written.written_techniques),
    "written-threats": (None, written.written_threats),
    "written-topics": (None, written.written_topics),
}


def corpus_folder(data_dir: Path, upstream: str) -> Path:
    """The upstream's files, downloaded first if they are not there."""
    folder = data_dir / upstream
    if not folder.exists():
        download(UPSTREAMS[upstream], folder)
    return folder


def load_corpus(name: str, split: Split, data_dir: Path) -> list[Example]:
    """`name` is one of ours, or the path of a user's file."""
    if name not in CORPORA:
        if Path(name).is_file():
            return own_file(Path(name), split)
        raise SetupError(f"{name!r} is no file, and none of the corpora {', '.join(CORPORA)}")
    upstream, read = CORPORA[name]
    return read(corpus_folder(data_dir, upstream) if upstream else OWN_DATA, split)
