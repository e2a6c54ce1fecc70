"""Input far past each limit, under a cap on memory and CPU time."""

import gzip
import json
import os
import resource
import subprocess

import pytest

from tests.cli.test_enrich import COMMAND
from tests.ingest.office_files import bomb
from tests.ingest.pdfs import inflating_pdf, pdf
from tests.text.scripts import script

MEMORY_BYTES = 2**29
CPU_SECONDS = 20


def four_gibibytes():
    return gzip.compress(b"a" * 2**20) * 4096


PAST_A_LIMIT = {
    "inflating.txt.gz": (four_gibibytes, "decompressed content"),
    "endless.jsonl.gz": (four_gibibytes, "the rest is not read"),
    "long.txt": (lambda: b"a " * 2**24, "16,777,216 characters"),
    "deep.jsonl": (lambda: b"[" * 10**7, "JSON nesting"),
    "deep.html": (lambda: b"<div>" * 3 * 10**6, "HTML nesting"),
    "long.pdf": (lambda: pdf(*[["x"]] * 20_000), "2,000 pages"),
    "inflating.pdf": (lambda: inflating_pdf(b" " * 2**20, 4096), "memory"),
    "crowded.pdf": (lambda: inflating_pdf(b"BT /F1 9 Tf (a) Tj ET " * 2**15, 100), "memory"),
    "bomb.docx": (lambda: bomb("word/document.xml"), "decompressed content"),
    "findings.txt": (lambda: b"CVE-2024-3400 " * 10**6, "250,000 findings"),
}


def enrich_capped(folder, *arguments, memory=MEMORY_BYTES, seconds=CPU_SECONDS):
    with subprocess.Popen(
        [COMMAND, "enrich", *arguments],
        cwd=folder,
        # OpenBLAS and the models reserve memory for each core.
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "THREATWEAVE_ENRICH__THREADS": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as command:
        resource.prlimit(command.pid, resource.RLIMIT_DATA, (memory,) * 2)
        resource.prlimit(command.pid, resource.RLIMIT_CPU, (seconds,) * 2)
        events, errors = command.communicate()
    return subprocess.CompletedProcess(arguments, command.returncode, events, errors)


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_the_refusal_is_clear_and_the_next_file_is_read(tmp_path, name):
    make, words = PAST_A_LIMIT[name]
    (tmp_path / name).write_bytes(make())
    (tmp_path / "good.pdf").write_bytes(inflating_pdf(b"BT /F1 9 Tf (calm) Tj ET ", 2))

    command = enrich_capped(tmp_path, "--rules-only", name, "good.pdf")

    assert command.returncode == 1
    assert all(line.startswith(name) for line in command.stderr.splitlines())
    assert words in command.stderr
    assert json.loads(command.stdout)["entity_count"] == 0


def test_a_10_mb_script_is_enriched_within_a_minute_of_cpu_and_a_gigabyte(tmp_path):
    (tmp_path / "bundle.txt").write_text(script(10**7) + "\nWrite to a@example.org for the rest.")

    command = enrich_capped(tmp_path, "--kind", "page", "bundle.txt", memory=10**9, seconds=60)

    assert command.returncode == 0, command.stderr
    assert "a@example.org" in command.stdout
