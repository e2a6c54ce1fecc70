"""What the parser process runs. It is apart so that the child imports no Kafka client."""

from collections.abc import Callable

from threatweave.domain.doc import Doc
from threatweave.domain.documents import Kind
from threatweave.enrich import Enricher, EnrichOptions
from threatweave.ingest.messages import read_message
from threatweave.settings import InputProfiles

WARM_UP = b'{"content": "<p>A loader calls example[.]com; write to +1 202 555 0143.</p>"}'


def message_preparer(
    options: EnrichOptions, profiles: InputProfiles
) -> Callable[[bytes, Kind], Doc]:
    enricher = Enricher(options, rules_only=True)
    # Lazy imports and indexes must not count against the first document's time.
    enricher.prepare(read_message(WARM_UP, kind="report"))

    def prepare(value: bytes, kind: Kind) -> Doc:
        document = read_message(value, kind=kind, profile=profiles.for_kind(kind))
        return enricher.prepare(document, is_confined=True)

    return prepare
