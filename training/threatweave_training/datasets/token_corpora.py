"""The corpora that are plain BIO files, and how their tags map to our types."""

from pathlib import Path

from msgspec.structs import replace

from threatweave_training.datasets.bio import TypeMap, read_bio
from threatweave_training.datasets.examples import EVERY_SCHEME, Example, Split, without_repeats

_CDTIER: TypeMap = {
    "Attacker": ("threat_actor",),
    "Tools": ("malware", "tool", "software"),
    "Region": ("location",),
    "Industry": ("sector",),
    "Campaign": ("campaign",),
}
_EQUIPMENT = (
    *("AIRCRAFT", "ARTILLERY", "ELECTRONIC", "EXPLOSIVE", "FIREARM", "MASS_DESTRUCTION"),
    *("MISSILE", "NEW", "SHIP", "SPACE", "TANK"),
)
_ND_NER: TypeMap = {
    "O": ("sensitive.organization",),
    "E": ("sensitive.event",),
    **dict.fromkeys(_EQUIPMENT, ("sensitive.name",)),
    "P": ("person",),
    "T": ("date",),
}
_SECURITY_NER: TypeMap = {
    "SW": ("software",),
    "SV": ("version",),
    "VN": ("vulnerability",),
    "ORG": ("organization",),
    "LOC": ("location",),
}
_CYNER: TypeMap = {"Malware": ("malware",), "System": ("software", "organization")}
_PRONOUN_FOR_A_FLAW = "该漏洞"


def _characters(path: Path, types: TypeMap) -> list[Example]:
    return without_repeats(read_bio(path, types, delimiter=" ", joiner=""))


def cdtier(folder: Path, split: Split) -> list[Example]:
    files = folder / "data" / "Entity extraction"
    train = _characters(files / "train.txt", _CDTIER)
    if split == "test":
        return without_repeats(_characters(files / "val.txt", _CDTIER), train)
    # Neighbouring sentences share a report, so dev is one block.
    boundary = len(train) // 14
    return train[:boundary] if split == "dev" else train[boundary:]


def nd_ner(folder: Path, split: Split) -> list[Example]:
    train = _characters(folder / "ND-NER_flat" / "train_bio.txt", _ND_NER)
    if split == "train":
        return [replace(row, scheme=EVERY_SCHEME, labels=frozenset()) for row in train]
    return without_repeats(_characters(folder / "ND-NER_flat" / f"{split}_bio.txt", _ND_NER), train)


def security_ner_zh(folder: Path, split: Split) -> list[Example]:
    files = folder / "data_labeled" / "lzy" / "entity"
    seen = [] if split == "train" else _characters(files / "train.txt", _SECURITY_NER)
    return [
        replace(
            row,
            spans=tuple(s for s in row.spans if row.text[s.start : s.end] != _PRONOUN_FOR_A_FLAW),
        )
        for row in without_repeats(_characters(files / f"{split}.txt", _SECURITY_NER), seen)
    ]


def cyner(folder: Path, split: Split) -> list[Example]:
    path = folder / "dataset" / "mitre" / f"{'valid' if split == 'dev' else split}.txt"
    # Its idea of an organisation is narrower than AnnoCTR's.
    return [
        replace(row, complete_types=frozenset({"malware"}))
        for row in read_bio(path, _CYNER, delimiter="\t", joiner=" ")
    ]
