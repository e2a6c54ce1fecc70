"""Events as readable tables. A document's text never becomes markup, a link or a control code."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from rich import box
from rich.console import Console, Group
from rich.table import Column, Table
from rich.text import Text
from rich.tree import Tree

from threatweave.domain.documents import Span
from threatweave.domain.events import DocumentEvent, Enrichment, Entity, EntityEvent
from threatweave.domain.rule_types import rule_type
from threatweave.export.defang import defang_text, defang_value
from threatweave.export.display import note_on
from threatweave.export.overview import Overview
from threatweave.sinks.base import Sink

_VERDICT_STYLES = {"malicious": "bold red", "benign": "green", "unknown": "dim"}
_MOST_VALUES = 3
_LONGEST_QUOTE = 240


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _table(headings: Sequence[str], rows: Iterable[Sequence[Text]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def _entity_row(entity: Entity) -> list[Text]:
    has_verdict = entity.verdict != "unknown"
    note = "".join(
        f"{ref.name} ({ref.id})" if ref.source == "mitre-attack" else ref.name
        for ref in entity.refs[:1]
    )
    return [
        plain(entity.type, "cyan"),
        plain(_shown(entity)),
        plain(f"{entity.confidence:.2f}"),
        plain(entity.verdict if has_verdict else "", _VERDICT_STYLES[entity.verdict]),
        plain(note_on(entity) if has_verdict else note, "dim"),
    ]


def _shown(entity: Entity) -> str:
    return defang_value(entity.type, entity.value)


def _answers(overview: Overview) -> Table:
    table = Table.grid(Column(style="cyan", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for question, parties in overview.rows.items():
        names = []
        for party in parties:
            names.append(plain(_shown(party.entity), "bold"))
            if party.aliases:
                names[-1] += plain(f" (also {', '.join(map(_shown, party.aliases))})", "not bold")
            elif not party.evidence:
                names[-1] += plain(" (named)", "not bold dim")
        table.add_row(question, Text(", ").join(names))
    return table


def _families(overview: Overview) -> Iterator[list[Text]]:
    for family, roles in overview.indicators.items():
        for role, entities in roles.items():
            values = [plain(_shown(entity)) for entity in entities[:_MOST_VALUES]]
            if len(entities) > _MOST_VALUES:
                values.append(plain(f"and {len(entities) - _MOST_VALUES} more", "dim"))
            yield [plain(family or "No family", "bold"), plain(role), Text("\n").join(values)]


def _graph(overview: Overview, text: str, hosts: set[str]) -> Iterator[Tree]:
    """A tree for each source of claims. A sentence that bears several is quoted once."""
    for source, assertions in groupby(overview.assertions, lambda claim: claim.source):
        tree = Tree(plain(_shown(source), "bold"), guide_style="dim")
        targets: dict[tuple[str, Span | None], list[str]] = defaultdict(list)
        for assertion in assertions:
            targets[assertion.verb, assertion.evidence].append(_shown(assertion.target))
        for (verb, span), names in targets.items():
            branch = Text.assemble(plain(verb, "cyan"), " ", plain(", ".join(names)))
            if span and (sentence := " ".join(text[span.start : span.end].split())):
                quoted = plain(defang_text(sentence, hosts), "dim")
                quoted.truncate(_LONGEST_QUOTE, overflow="ellipsis")
                branch += Text("\n") + quoted
            tree.add(branch)
        yield tree


def show(
    console: Console, document: DocumentEvent, entities: Sequence[EntityEvent], text: str = ""
) -> None:
    """With the document's `text`, each claim is followed by its sentence."""
    about = document.document
    name = about.title or about.source or about.id
    console.rule(plain(f"{name} ({about.kind}, TLP:{document.tlp.upper()})", "bold"), align="left")
    by_type = sorted(
        (event.entity for event in entities), key=lambda e: (e.method == "rule", e.type)
    )
    overview = Overview(by_type, document.relations)
    if overview.rows:
        console.print(_answers(overview), "")
    if any(entity.roles or entity.indicates for entity in by_type):
        console.print(_table(["Family", "Role", "Indicators"], _families(overview)), "")
    if overview.assertions:
        hosts = {entity.value for entity in by_type if rule_type(entity.type).is_address}
        console.print(Group(*_graph(overview, text, hosts)), "")
    labels = (
        [
            plain(label.scheme, "cyan"),
            plain(label.id),
            plain(label.name),
            plain(f"{label.score:.2f}"),
        ]
        for label in document.labels
    )
    owners = (
        [
            Text("\n").join(
                plain(f"{member.type} {defang_value(member.type, member.value)}")
                for member in group.members
            ),
            plain(f"{group.score:.2f}"),
        ]
        for group in document.identities
    )
    tables = [
        _table(["Type", "Value", "Score", "Verdict", "Note"], map(_entity_row, by_type)),
        _table(["Scheme", "Label", "Name", "Score"], labels),
        _table(["Same owner", "Score"], owners),
    ]
    for table in tables:
        if table.row_count:
            console.print(table, "")
    if not any(table.row_count for table in tables):
        console.print("Nothing found.\n")


class TableSink(Sink[Enrichment]):
    def __init__(self, console: Console) -> None:
        self._console = console

    def add(self, item: Enrichment) -> None:
        show(self._console, item.document, item.entities, item.text)

    def flush(self) -> None:
        self._console.file.flush()
