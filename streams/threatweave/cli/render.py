"""Events as readable tables. A document's text never becomes markup, a link or a control code."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from threatweave.domain.events import DocumentEvent, Enrichment, Entity, EntityEvent
from threatweave.export.defang import defang_value
from threatweave.sinks.base import Sink

_VERDICT_STYLES = {"malicious": "bold red", "benign": "green", "unknown": "dim"}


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
        plain(defang_value(entity.type, entity.value)),
        plain(f"{entity.confidence:.2f}"),
        plain(entity.verdict if has_verdict else "", _VERDICT_STYLES[entity.verdict]),
        plain(entity.verdict_reason if has_verdict else note, "dim"),
    ]


def show(console: Console, document: DocumentEvent, entities: Sequence[EntityEvent]) -> None:
    about = document.document
    name = about.title or about.source or about.id
    console.rule(plain(f"{name} ({about.kind}, TLP:{document.tlp.upper()})", "bold"), align="left")
    by_type = sorted(
        (event.entity for event in entities), key=lambda e: (e.method == "rule", e.type)
    )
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
        show(self._console, item.document, item.entities)

    def flush(self) -> None:
        self._console.file.flush()
