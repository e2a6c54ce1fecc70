"""Where the time goes, and how near the encoder comes to what the processor can do."""

import signal
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from traceback import walk_stack
from types import FrameType

import click
import msgspec
import numpy as np

from benchmarks.speed.run import Run, table
from benchmarks.speed.workloads import Workload
from threatweave import Enricher
from threatweave.ingest.fields import document_from_fields
from threatweave.processes.machine import usable_cores
from threatweave.serving.bundle import Bundle
from threatweave.serving.protocol import ENCODER
from threatweave.serving.sessions import Session
from threatweave.text import pieces

REPLAY, OTHER = "Replay", "Events and JSON"
# A sample belongs to the first of these whose file is on the stack.
STAGES = {
    REPLAY: ("/speed/recording.py",),
    "Parsing": ("/threatweave/ingest/",),
    "Rules": ("/threatweave/extract/rules.py",),
    "Verdicts": ("/stages/verdicts/",),
    "Known names": ("/threatweave/knowledge/",),
    "Linking, outside its models": ("/stages/owners/",),
    "Sentences, tokens and windows": ("/text/sentences.py", "/text/windows.py"),
    "Decoding names": ("/stages/reading.py",),
    "Judging names": ("/stages/names/",),
    "Relations": ("/stages/relations/",),
    "Labels": ("/stages/labels.py", "/stages/conduct.py"),
}
SAMPLE_SECONDS = 0.001
POSTS_PER_BATCH = 256
PRODUCT_SIZE = 1024
PRODUCT_SECONDS = 2.0


def _sampled(enricher: Enricher, load: Workload) -> dict[str, float]:
    """CPU seconds by stage, on one thread."""
    spent: defaultdict[str, float] = defaultdict(float)
    last = time.process_time()

    def sample(_: int, frame: FrameType | None) -> None:
        nonlocal last
        taken = time.process_time() - last
        files = " ".join(each.f_code.co_filename for each, _ in walk_stack(frame))
        stages = (name for name, parts in STAGES.items() if any(part in files for part in parts))
        spent[next(stages, OTHER)] += taken
        last = time.process_time()
        signal.setitimer(signal.ITIMER_REAL, SAMPLE_SECONDS)

    signal.signal(signal.SIGALRM, sample)
    signal.setitimer(signal.ITIMER_REAL, SAMPLE_SECONDS)
    try:
        for first in range(0, len(load.messages), POSTS_PER_BATCH):
            messages = load.messages[first : first + POSTS_PER_BATCH]
            documents = (document_from_fields(message, kind="report") for message in messages)
            for result in enricher.complete(list(map(enricher.prepare, documents))):
                msgspec.json.encode(result.events)
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
    return spent


def time_by_stage(run: Run) -> None:
    columns = []
    with run.recording.enricher() as enricher:
        for name, (warm_up, timed) in run.trials.items():
            # The recording has met these words already, which would flatter the tokenising.
            pieces._remembered.cache_clear()
            _sampled(enricher, warm_up)
            graphs = run.recording.seconds[name]
            spent = _sampled(enricher, timed) | {f"Model `{g}`": s for g, s in graphs.items()}
            spent.pop(REPLAY, None)
            spent["All"] = sum(spent.values())
            columns.append({stage: 1000 * s / timed.kilobytes for stage, s in spent.items()})
    models = [f"Model `{graph}`" for graph in Bundle(run.models).models]
    rows = (
        (stage, *(f"{c.get(stage, 0):.2f} ({c.get(stage, 0) / c['All']:.1%})" for c in columns))
        for stage in (*list(STAGES)[1:], OTHER, *models, "All")
    )
    table("CPU milliseconds for each kB of text, by stage", ("", *run.trials), rows)


def _operations_per_token(encoder: Path) -> int:
    """Two for each int8 weight that a token is multiplied by."""
    import onnx

    graph = onnx.load(encoder, load_external_data=False).graph
    kinds = (onnx.TensorProto.INT8, onnx.TensorProto.UINT8)
    sizes = {
        weight.name: int(np.prod(weight.dims))
        for weight in graph.initializer
        if weight.data_type in kinds and len(weight.dims) == 2
    }
    multiplied = (name for node in graph.node if node.op_type != "Gather" for name in node.input)
    return 2 * sum(sizes.get(name, 0) for name in multiplied)


def _plain_product_rate() -> float:
    """Operations a second, with a product of square int8 matrices on each core."""
    from onnx import TensorProto, helper, numpy_helper

    chance, shape = np.random.default_rng(0), (PRODUCT_SIZE, PRODUCT_SIZE)
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["a", "b"], ["c"])],
        "product",
        [helper.make_tensor_value_info("a", TensorProto.UINT8, shape)],
        [helper.make_tensor_value_info("c", TensorProto.INT32, shape)],
        [numpy_helper.from_array(chance.integers(-63, 64, shape, np.int8), "b")],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    session = Session(model.SerializeToString())
    inputs = {"a": chance.integers(0, 256, shape, np.uint8)}

    def rate(_: int) -> float:
        started, products = time.perf_counter(), 0
        while (taken := time.perf_counter() - started) < PRODUCT_SECONDS:
            session(inputs)
            products += 1
        return 2 * PRODUCT_SIZE**3 * products / taken

    with ThreadPoolExecutor(usable_cores()) as pool:
        return sum(pool.map(rate, range(usable_cores())))


def share_of_limit(run: Run) -> None:
    per_token = _operations_per_token(Bundle(run.models).models[ENCODER])
    per_second, rows = _plain_product_rate(), []
    for name, (_, timed) in run.trials.items():
        tokens = run.recording.tokens[name] / timed.kilobytes
        limit, ours = per_second / per_token / tokens, run.library_rates[name]
        rows.append((name, f"{tokens:.0f}", f"{limit:.1f}", f"{ours:.1f}", f"{ours / limit:.0%}"))
    table(
        "Share of the int8 limit",
        ("", "Tokens a kB, without padding", "Limit, kB a second", "`Enricher`", "Share"),
        rows,
    )
    click.echo(
        f"A plain int8 matrix product runs at {per_second / 1e9:.0f} GOPS, and the encoder's "
        f"weights take {per_token / 1e6:.1f} million operations a token."
    )
