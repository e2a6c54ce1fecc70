"""`Enricher`, doing everything, beside BERT-base doing NER alone on the same texts."""

import statistics
from functools import cache

from benchmarks.speed.run import Run, Trial, seconds, table
from benchmarks.speed.workloads import CHINESE

KILOBYTES = 60
OUR_REPEATS = 3
WARM_UP_CHARACTERS = 3000


def beside_bert(run: Run) -> None:
    trials = {
        name: Trial(warm_up, timed.first(KILOBYTES * run.scale))
        for name, (warm_up, timed) in run.trials.items()
    }
    # So little text takes us a fraction of a second, which is too short to time just once.
    repeats = [run.rates(trials) for _ in range(OUR_REPEATS)]
    ours = {name: statistics.median(rates[name] for rates in repeats) for name in trials}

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
