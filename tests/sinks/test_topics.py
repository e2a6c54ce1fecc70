from types import SimpleNamespace

from threatweave.kafka.publisher import Record
from threatweave.sinks.topics import DocumentRecords, TopicSink


def test_a_flush_has_all_findings_confirmed_before_it_sends_a_document_event():
    calls = []
    sink = TopicSink(SimpleNamespace(publish=lambda sent: calls.append([r.value for r in sent])))
    for name in (b"a", b"b"):
        finding, event = Record("entities", name, b"in " + name), Record("documents", name, name)
        sink.add(DocumentRecords(findings=[finding], closing=[event]))
    assert calls == []

    sink.flush()
    sink.flush()

    assert calls == [[b"in a", b"in b"], [b"a", b"b"], [], []]
