"""Reading a PDF in a process of its own.

PDFium inflates and lays out whatever a file holds, takes no limit, and aborts when memory runs
out. So a megabyte of PDF could otherwise take its reader down.
"""

import os
import pickle
import resource
import signal
import subprocess
import sys
from contextlib import suppress

from threatweave.domain.documents import ParsedText
from threatweave.domain.errors import BadInputError
from threatweave.ingest.limits import MAX_PDF_CPU_SECONDS, MAX_PDF_MEMORY_MIB, too_large


def parse_pdf(data: bytes) -> ParsedText:
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        input=data,
        capture_output=True,
    )
    if child.returncode == -signal.SIGPROF:
        raise too_large(MAX_PDF_CPU_SECONDS, what="reading the PDF", unit="seconds")
    if child.returncode:
        raise BadInputError(
            f"reading the PDF is past the limit of {MAX_PDF_MEMORY_MIB:,} MiB of memory, "
            "or crashed its parser",
            "too_large",
        )
    result: ParsedText | BadInputError = pickle.loads(child.stdout)
    if isinstance(result, BadInputError):
        raise result
    return result


def _read_stdin() -> ParsedText | BadInputError:
    from threatweave.ingest import pdf

    # A core file would hold the document.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # macOS refuses this limit, and so does Linux when a lower one is in force.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_PDF_MEMORY_MIB * 2**20,) * 2)
    signal.setitimer(signal.ITIMER_PROF, MAX_PDF_CPU_SECONDS)
    try:
        return pdf.parse_pdf(sys.stdin.buffer.read())
    except BadInputError as error:
        return error


if __name__ == "__main__":
    pickle.dump(_read_stdin(), sys.stdout.buffer)
