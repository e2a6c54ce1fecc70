"""The real worker, with bugs that a test can set off.

A document with one of the words below breaks that stage. SIGUSR1 makes the agent raise once,
between a batch's entity events and its document events.
"""

import os
import re
import signal

from threatweave.worker.preparing import message_preparer

CRASH, HANG, RAISE, BREAK_MODELS = "crash-parser", "hang-parser", "raise-parser", "break-models"
BREAK_AGENT = "break-agent"


def faulty_preparer(*options):
    prepare = message_preparer(*options)

    def faulty(value, kind):
        if CRASH.encode() in value:
            os.kill(os.getpid(), signal.SIGSEGV)
        if HANG.encode() in value:
            re.match("(a+)+b", "a" * 99)
        if RAISE.encode() in value:
            raise KeyError(value)
        return prepare(value, kind)

    return faulty


def main():
    from threatweave.cli.main import main
    from threatweave.enrich import Enricher
    from threatweave.worker import agent, pipeline

    complete, publish = Enricher.complete, pipeline.Publisher.publish
    by_bytes = agent._by_bytes
    signalled = []

    def faulty_complete(self, prepared):
        enrichments = complete(self, prepared)
        for enrichment in enrichments:
            if BREAK_MODELS in enrichment.text:
                raise ValueError(enrichment.text)
        return enrichments

    def faulty_publish(self, records):
        if signalled and any(record.topic.endswith(".documents") for record in records):
            raise RuntimeError("a bug in the agent")
        return publish(self, records)

    def faulty_by_bytes(events, limit):
        assert not any(BREAK_AGENT.encode() in (event.value or b"") for event in events)
        return by_bytes(events, limit)

    def arm(*_):
        signalled.append(True)
        os.write(2, b'{"message": "Armed"}\n')

    signal.signal(signal.SIGUSR1, arm)
    Enricher.complete, pipeline.Publisher.publish = faulty_complete, faulty_publish
    pipeline.message_preparer = faulty_preparer
    agent._by_bytes = faulty_by_bytes
    main()


if __name__ == "__main__":
    # By its full name, so that the parser process can unpickle faulty_preparer.
    from tests.worker import faulty_worker

    faulty_worker.main()
