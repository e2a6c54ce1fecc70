"""Indicators for a terminal, a blocklist or a spreadsheet."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

import msgspec

from threatweave.cli.render import printable
from threatweave.domain.indicators import Indicator, IndicatorView
from threatweave.domain.rule_types import rule_type
from threatweave.export.defang import defang_text, defang_value
from threatweave.export.values import ascii_host
from threatweave.text.terminal import terminal_json

TextRow = tuple[str, ...]

_TABLE = ("TYPE", "VALUE", "TLP", "LAST SEEN", "SOURCES", "ROLES", "INDICATES")
_CSV = (
    *("type", "value", "status", "tlp", "confidence", "first_seen", "last_seen", "valid_until"),
    *("roles", "indicates", "source_count"),
)
_WIDEST_COLUMN = 64
# Where a spreadsheet would see a number, or a formula. Some locales also end a cell at a `;`.
_NOT_TEXT = re.compile(r"""^(?=\d+(?:\.\d+)?(?:[eE]\d+)?$)|(?:^|(?<=;))(?=["\s]*[=+\-@])""")


class ListFormat(NamedTuple):
    cells: Callable[[IndicatorView, datetime], TextRow]
    lines: Callable[[list[TextRow]], Iterable[str]]


def shown(indicator: Indicator) -> str:
    return f"{indicator.type} {printable(defang_value(indicator.type, indicator.value))}"


def describe(view: IndicatorView, now: datetime, note: str) -> TextRow:
    """All that is known of one value, as lines."""
    facts = {
        "analyst": view.analyst and f"{view.analyst}{f': {note}' if note else ''}",
        "seen": f"{view.first_seen:%Y-%m-%d} to {view.last_seen:%Y-%m-%d}",
        "valid until": f"{view.valid_until:%Y-%m-%d}",
        "confidence": f"{view.confidence:.2f}",
        "roles": ", ".join(view.roles),
        "indicates": ", ".join(f"{name.value} ({name.type})" for name in view.indicates),
        "sources": str(view.source_count),
    }
    lines = [f"{shown(view.indicator)}: {_status(view, now)}, TLP:{view.tlp.upper()}"]
    lines += [f"  {name:12} {defang_text(fact)}" for name, fact in facts.items() if fact]
    for source in view.sources:
        parts = filter(None, (source.document_id, source.source, source.url))
        lines.append(f"    {defang_text('  '.join(parts))}")
    return tuple(map(printable, lines))


def _status(view: IndicatorView, now: datetime) -> str:
    """Its time may have run out while no writer was at work."""
    return "expired" if view.status == "active" and not view.is_live(now) else view.status


def _table_cells(view: IndicatorView, _now: datetime) -> TextRow:
    kind, names = view.indicator.type, ", ".join(name.value for name in view.indicates)
    cells = (kind, defang_value(kind, view.indicator.value), view.tlp, f"{view.last_seen:%Y-%m-%d}")
    return tuple(map(printable, (*cells, str(view.source_count), ", ".join(view.roles), names)))


def _table_lines(rows: list[TextRow]) -> Iterator[str]:
    rows = [_TABLE, *rows]
    widths = [min(max(len(row[n]) for row in rows), _WIDEST_COLUMN) for n in range(len(_TABLE))]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _blocklist_cells(view: IndicatorView, _now: datetime) -> TextRow:
    """A resolver or a proxy sees a domain in Punycode."""
    kind, value = view.indicator.type, view.indicator.value
    return (printable(ascii_host(value) if rule_type(kind).syntax == "host" else value),)


def _csv_cells(view: IndicatorView, now: datetime) -> TextRow:
    value, names = view.indicator.value, "|".join(name.value for name in view.indicates)
    value, names = (_NOT_TEXT.sub("'", printable(text)) for text in (value, names))
    times = (f"{t:%Y-%m-%dT%H:%M:%SZ}" for t in (view.first_seen, view.last_seen, view.valid_until))
    state = (_status(view, now), view.tlp, str(view.confidence), *times)
    cells = (view.indicator.type, value, *state, "|".join(view.roles), names)
    return (_csv_line((*cells, str(view.source_count))),)


def _csv_line(cells: TextRow) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(cells)
    return line.getvalue()


def _json_cells(view: IndicatorView, _now: datetime) -> TextRow:
    fields = {name: getattr(view, name) for name in IndicatorView.__struct_fields__}
    # Without the views of other ceilings.
    return (terminal_json(msgspec.json.encode(IndicatorView(**fields)).decode()),)


def _as_they_are(rows: list[TextRow]) -> Iterable[str]:
    return dict.fromkeys(line for (line,) in rows)


LISTINGS = {
    "table": ListFormat(_table_cells, _table_lines),
    "blocklist": ListFormat(_blocklist_cells, _as_they_are),
    "csv": ListFormat(_csv_cells, lambda rows: _as_they_are([(_csv_line(_CSV),), *rows])),
    "json": ListFormat(_json_cells, _as_they_are),
}
