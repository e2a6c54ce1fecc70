"""MITRE ATT&CK: the catalogue of techniques, names, and procedure examples."""

import json
import re
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

from threatweave.knowledge.catalogue import techniques
from threatweave.serving.bundle import LabelInfo
from threatweave.text.sentences import split_sentences
from threatweave_training.datasets.examples import Example, LabelledSpan, Split

_NAME_TYPES = {
    "intrusion-set": "threat_actor",
    "malware": "malware",
    "tool": "tool",
    "campaign": "campaign",
}
_NOISE = re.compile(r"[(（](?:Citation|引用)[:：][^)）]*[)）]|</?code>|`")
_LINK = re.compile(r"\[([^\]]+)\]\(https://attack\.mitre\.org/\w+/([^)]+)\)")
_DEFINING_SENTENCES = 3


def _attack_id(entry: dict[str, Any]) -> str:
    return str(entry["external_references"][0]["external_id"])


def _defining(technique: str, name: str, text: str) -> list[Example]:
    opening = [text[s.start : s.end] for s in split_sentences(text)[:_DEFINING_SENTENCES]]
    return [Example(text=line, labels=frozenset({technique})) for line in [name, *opening]]


class Attack:
    def __init__(self, folder: Path) -> None:
        path = folder / "enterprise-attack" / "enterprise-attack.json"
        self._objects = {entry["id"]: entry for entry in json.loads(path.read_bytes())["objects"]}
        self._types = {
            _attack_id(entry): _NAME_TYPES[entry["type"]] for entry in self._current(*_NAME_TYPES)
        }
        self.successors = {
            _attack_id(self._objects[link["source_ref"]]): _attack_id(target)
            for link in self._current("relationship")
            if link["relationship_type"] == "revoked-by"
            and link["source_ref"] in self._objects
            and (target := self._objects.get(link["target_ref"]))
            and target["type"] == "attack-pattern"
        }

    def _current(self, *types: str) -> list[dict[str, Any]]:
        return [
            entry
            for entry in self._objects.values()
            if entry["type"] in types
            and not (entry.get("revoked") or entry.get("x_mitre_deprecated"))
        ]

    def techniques(self) -> list[LabelInfo]:
        labels = [
            LabelInfo(
                scheme="attack",
                id=_attack_id(entry),
                name=entry["name"],
                tactics=tuple(phase["phase_name"] for phase in entry["kill_chain_phases"]),
            )
            for entry in self._current("attack-pattern")
        ]
        return sorted(labels, key=lambda label: label.id)

    def procedures(self) -> list[Example]:
        return [
            self._example(link["description"], _attack_id(target))
            for link in self._current("relationship")
            if link["relationship_type"] == "uses"
            and link.get("description")
            and (target := self._objects.get(link["target_ref"]))
            and target["type"] == "attack-pattern"
        ]

    def definitions(self) -> list[Example]:
        """Each technique's name and opening sentences, for those with few procedures."""
        examples = []
        for entry in self._current("attack-pattern"):
            text = self._example(entry["description"], "").text
            examples += _defining(_attack_id(entry), entry["name"], text)
        return examples

    def _example(self, markdown: str, technique: str) -> Example:
        text, *rest = _LINK.split(_NOISE.sub("", markdown).strip())
        spans = []
        for name, target, following in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            if target in self._types:
                spans.append(LabelledSpan(len(text), len(text) + len(name), (self._types[target],)))
            text += name + following
        return Example(
            text=text,
            spans=tuple(spans),
            complete_types=frozenset({"threat_actor", "campaign"}),
            labels=frozenset({technique}),
        )


@cache
def load_attack(folder: Path) -> Attack:
    return Attack(folder)


def attack_procedures(folder: Path, split: Split) -> list[Example]:
    return load_attack(folder).procedures() if split == "train" else []


def attack_definitions(folder: Path, split: Split) -> list[Example]:
    return load_attack(folder).definitions() if split == "train" else []


def chinese_techniques(folder: Path) -> dict[str, tuple[str, str]]:
    """Each technique's Chinese name and description, by its English name."""
    path = folder / "code" / "enterprise-attack" / "technique_translations_cn.json"
    return {
        name: (entry["translated_name"], entry["translated_description"])
        for name, entry in json.loads(path.read_bytes()).items()
    }


def attack_zh(folder: Path, split: Split) -> list[Example]:
    """Definitions in Chinese. They have no ids, so a name that techniques share is left out."""
    if split != "train":
        return []
    ids = defaultdict(set)
    for technique in techniques().values():
        ids[technique.name].add(technique.id)
    return [
        example
        for english, (name, markdown) in chinese_techniques(folder).items()
        if len(ids[english]) == 1
        for example in _defining(
            min(ids[english]), name, _LINK.sub(r"\1", _NOISE.sub("", markdown))
        )
    ]
