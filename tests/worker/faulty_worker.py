"""The real worker, with bugs that a test can set off.

A document with one of the words below breaks that stage. SIGUSR1 makes the agent raise once,
between a batch's entity events and its document events.
"""

import os
import re
import signal

from tests.worker.misbehaving import wait_for_file
from threatweave.worker.job import BatchEnricher

CRASH, HANG, RAISE = "crash-parser", "hang-parser", "raise-parser"
BREAK_MODELS, HANG_MODELS, GROW_MODELS = "break-models", "hang-models", "grow-models"
BREAK_AGENT = "break-agent"
WAIT_FOR = "wait-for:"
"""With a file's path after it, at the start of a document."""


def hang():
    re.match("(a+)+b", "a" * 99)


class FaultyEnricher(BatchEnricher):
    def __init__(self, settings):
        super().__init__(settings)
        rules = self._enricher._rules
        self._enricher._rules = lambda docs: faulty_rules(docs) or rules(docs)
        self._enricher._stages.append(faulty_stage)


def faulty_rules(docs):
    (doc,) = docs
    if CRASH in doc.text:
        os.kill(os.getpid(), signal.SIGSEGV)
    if HANG in doc.text:
        hang()
    if RAISE in doc.text:
        raise KeyError(doc.text)


def faulty_stage(docs):
    for doc in docs:
        if BREAK_MODELS in doc.text:
            raise ValueError(doc.text)
        if HANG_MODELS in doc.text:
            hang()
        if GROW_MODELS in doc.text:
            bytes(2**32)
        if doc.text.startswith(WAIT_FOR):
            wait_for_file(None, doc.text.removeprefix(WAIT_FOR).split()[0])


def main():
    from threatweave.cli.main import main
    from threatweave.worker import lanes, pipeline

    publish, start_batch = pipeline.Publisher.publish, lanes.Lane.start_batch
    signalled = []

    def faulty_publish(self, records):
        if signalled and any(record.topic.endswith(".documents") for record in records):
            raise RuntimeError("a bug in the agent")
        return publish(self, records)

    def faulty_start_batch(self, *limits):
        assert not any(BREAK_AGENT.encode() in (event.value or b"") for event in self.waiting)
        return start_batch(self, *limits)

    def arm(*_):
        signalled.append(True)
        os.write(2, b'{"message": "Armed"}\n')

    signal.signal(signal.SIGUSR1, arm)
    pipeline.Publisher.publish, pipeline.BatchEnricher = faulty_publish, FaultyEnricher
    lanes.Lane.start_batch = faulty_start_batch
    main()


if __name__ == "__main__":
    # By its full name, so that the pool's processes can unpickle FaultyEnricher.
    from tests.worker import faulty_worker

    faulty_worker.main()
