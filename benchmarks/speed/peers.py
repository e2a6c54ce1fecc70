"""`Enricher`, doing everything, beside BERT-base doing NER alone on the same texts."""

from functools import cache

from benchmarks.speed.run import Run, seconds, table
from benchmarks.speed.workloads import CHINESE

KILOBYTES = 30
WARM_UP_CHARACTERS = 1000


def beside_bert(run: Run) -> None:
    trials = {
        name: (warm_up, timed.first(KILOBYTES * run.scale))
        for name, (warm_up, timed) in run.trials.items()
    }
    ours = {}
    with run.enricher() as enricher:
        for name, (warm_up, timed) in trials.items():
            list(enricher.enrich_many(warm_up.messages))
            ours[name] = timed.kilobytes / seconds(list, enricher.enrich_many(timed.messages))

    from benchmarks.speed import bert

    makers, rows = (cache(bert.pipeline), cache(bert.onnx_int8)), []
    for name, (warm_up, timed) in trials.items():
        cells = [name, f"{timed.kilobytes:.0f}", f"{ours[name]:.1f}"]
        for make in makers:
            peer = make(bert.CHINESE if name == CHINESE else bert.ENGLISH)
            peer([" ".join(warm_up.texts)[:WARM_UP_CHARACTERS]])
            rate = timed.kilobytes / seconds(peer, timed.texts)
            cells.append(f"{rate:.2f} ({ours[name] / rate:.1f} times)")
        rows.append(cells)
    table(
        "Beside BERT-base, in kB a second",
        ("", "kB", "`Enricher`", "transformers pipeline", "BERT-base int8"),
        rows,
    )
