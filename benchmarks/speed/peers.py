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
    # So little text takes us less than a second, which is too short to time just once.
    ours = []
    for fast in (False, True):
        repeats = [run.rates(trials, fast) for _ in range(OUR_REPEATS)]
        ours.append({name: statistics.median(each[name] for each in repeats) for name in trials})

    from benchmarks.speed import bert

    makers, rows = (cache(bert.pipeline), cache(bert.onnx_int8)), []
    for name, (warm_up, timed) in trials.items():
        cells = [name, f"{timed.kilobytes:.0f}", *(f"{mode[name]:.1f}" for mode in ours)]
        for make in makers:
            peer = make(bert.CHINESE if name == CHINESE else bert.ENGLISH)
            peer([" ".join(warm_up.texts)[:WARM_UP_CHARACTERS]])
            rate = timed.kilobytes / seconds(peer, timed.texts)
            leads = " and ".join(f"{mode[name] / rate:.1f}" for mode in ours)
            cells.append(f"{rate:.2f} ({leads} times)")
        rows.append(cells)
    table(
        "Beside BERT-base, in kB a second",
        ("", "kB", "`Enricher`", "With `fast`", "transformers pipeline", "BERT-base int8"),
        rows,
    )
