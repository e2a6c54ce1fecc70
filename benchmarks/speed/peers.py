"""Ourselves, doing everything, beside BERT-base and spaCy doing NER alone on the same texts."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.speed.command import run_enrich
from benchmarks.speed.run import TIMED_KILOBYTES, Run, Trial, seconds, table
from benchmarks.speed.workloads import ARTICLES, CHINESE, ENGLISH, PAGES, PDFS, Workload, real_pdfs
from threatweave.processes.machine import usable_cores

ENGLISH_BERT, CHINESE_BERT = "dslim/bert-base-NER", "google-bert/bert-base-chinese"
BERT_KILOBYTES, SPACY_KILOBYTES = 40, 150
OUR_REPEATS = 3
WARM_UP_CHARACTERS = 3000
FROM_COLD = (ARTICLES, ENGLISH, PAGES, PDFS)


def beside_spacy(run: Run) -> None:
    trials = _cut(run.trials, SPACY_KILOBYTES * run.scale)
    del trials[CHINESE]
    ours = run.rates(trials, fast=True, clock=time.process_time)
    texts = {name: [load.texts for load in trial] for name, trial in trials.items()}
    taken = _ask([run.spacy_python, _program("spacy_ner")], texts, OPENBLAS_NUM_THREADS="1")
    rows = []
    for name, (_, timed) in trials.items():
        rate = timed.kilobytes / taken[name]
        rates = f"{ours[name]:.1f}", f"{rate:.1f} ({ours[name] / rate:.1f} times)"
        rows.append((name, f"{timed.kilobytes:.0f}", *rates))
    table("Beside spaCy, in kB a CPU second", ("", "kB", "With `fast`", "en_core_web_sm"), rows)


def beside_bert(run: Run) -> None:
    first_pdf, other_pdfs = real_pdfs(run.data_dir).split(0)
    long_jobs = run.trials | {PDFS: Trial(first_pdf, other_pdfs.first(TIMED_KILOBYTES * run.scale))}
    trials = _cut(long_jobs, BERT_KILOBYTES * run.scale)
    # So little text takes us less than a second, which is too short to time just once.
    ours = []
    for fast in (False, True):
        repeats = [run.rates(trials, fast) for _ in range(OUR_REPEATS)]
        ours.append({name: statistics.median(each[name] for each in repeats) for name in trials})

    from benchmarks.speed.bert_int8 import onnx_int8

    int8_of, warm_rows, cold_rows = cache(onnx_int8), [], []
    for name, (warm_up, timed) in trials.items():
        model = CHINESE_BERT if name == CHINESE else ENGLISH_BERT
        int8_of(model)([" ".join(warm_up.texts)[:WARM_UP_CHARACTERS]])
        int8_rate = timed.kilobytes / seconds(int8_of(model), timed.texts)
        start, work = _pipeline_seconds(model, timed.texts)
        rates, pipeline_rate = [mode[name] for mode in ours], timed.kilobytes / work
        cells = [f"{timed.kilobytes:.0f}", *(f"{rate:.1f}" for rate in rates)]
        for peer in (pipeline_rate, int8_rate):
            cells.append(f"{peer:.2f} {_leads(rate / peer for rate in rates)}")
        warm_rows.append((name, *cells))
        if name in FROM_COLD:
            # The pipeline would need minutes for the long job, so its start and rate stand in.
            for job, how in ((timed, "measured"), (long_jobs[name].timed, "worked out")):
                cells = _from_cold(run, job, start + job.kilobytes / pipeline_rate)
                cold_rows.append((name, *cells, how))
    table(
        "Beside BERT-base, in kB a second",
        ("", "kB", "`Enricher`", "With `fast`", "transformers pipeline", "BERT-base int8"),
        warm_rows,
    )
    table(
        "Beside BERT-base, in seconds, with start-up on both sides",
        ("", "kB", "`enrich`", "With `--fast`", "transformers pipeline", "The pipeline's time is"),
        cold_rows,
    )


def _from_cold(run: Run, job: Workload, peer_seconds: float) -> list[str]:
    times = [run_enrich(run, job.messages, fast=fast)[0] for fast in (False, True)]
    peer = f"{peer_seconds:.1f} {_leads(peer_seconds / taken for taken in times)}"
    return [f"{job.kilobytes:.0f}", *(f"{taken:.2f}" for taken in times), peer]


def _cut(trials: Mapping[str, Trial], kilobytes: float) -> dict[str, Trial]:
    return {name: Trial(each.warm_up, each.timed.first(kilobytes)) for name, each in trials.items()}


def _leads(ratios: Iterable[float]) -> str:
    return f"({' and '.join(f'{ratio:.1f}' for ratio in ratios)} times)"


def _pipeline_seconds(model: str, texts: list[str]) -> tuple[float, float]:
    """Of its start and exit, and of its work."""
    from huggingface_hub import snapshot_download

    folder = snapshot_download(model, allow_patterns=["*.json", "*.txt", "*.safetensors"])
    started = time.perf_counter()
    command = [sys.executable, _program("bert_pipeline"), folder, str(usable_cores())]
    work = _ask(command, texts, HF_HUB_OFFLINE="1")
    return time.perf_counter() - started - work, work


def _program(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.py")


def _ask(command: list[str | Path], question: object, **variables: str) -> Any:
    answer = subprocess.check_output(
        command, input=json.dumps(question).encode(), env=os.environ | variables
    )
    return json.loads(answer)
