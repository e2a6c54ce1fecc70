"""Each alert rule in promtool: on the trouble that it is for, and on what only looks like it."""

import subprocess

import pytest
import yaml

from tests.deploy.programs import DOCKER, program

RULES = DOCKER / "prometheus" / "alerts.yml"
A, B = 'instance="a",job="threatweave"', 'instance="b",job="threatweave"'
LAG = f'threatweave_consumer_lag{{{A},topic="t",partition="0"}}'
PROGRESS = f"threatweave_last_progress_timestamp_seconds{{{A}}}"
STARTED = f"process_start_time_seconds{{{A}}}"
DEAD_LETTERS = f'threatweave_dead_letters_total{{{A},reason="malformed"}}'
DOCUMENTS = f'threatweave_documents_total{{{A},kind="page"}}'
ERRORS = f"threatweave_triton_errors_total{{{A}}}"
WRITER = f"threatweave_cluster_writer{{{A}}}"
OTHER_MODEL = f'threatweave_model_info{{{B},model="ner",version="2"}}'
LARGEST = f"threatweave_largest_cluster_size{{{A}}}"
READY = f"threatweave_ready{{{A}}}"
HELD = f'threatweave_topic_held{{{A},topic="t"}}'
WORKER_UP, TRITON_UP = f"up{{{A}}}", 'up{job="triton"}'

# An hour of one sample a minute.
HEALTHY = {
    WORKER_UP: "1x60",
    TRITON_UP: "1x60",
    READY: "1x60",
    STARTED: "5x60",
    LAG: "3x60",
    PROGRESS: "0+60x60",
    DOCUMENTS: "0+100x60",
    DEAD_LETTERS: "0+1x60",
    ERRORS: "0x60",
    WRITER: "1x60",
    LARGEST: "12x60",
    f'threatweave_model_info{{{A},model="ner",version="1"}}': "1x60",
}
CASES = {
    "healthy": ({}, None),
    "workers gone from DNS": ({WORKER_UP: "1x50 stale"}, "NoWorker"),
    "workers down": ({WORKER_UP: "1x50 0x9"}, "NoWorker"),
    "one of two workers down": ({f"up{{{B}}}": "0x60"}, None),
    "unready": ({READY: "1x50 0x9"}, "WorkerNotReady"),
    "starting": ({READY: "1x58 0x1"}, None),
    "crash loop": ({STARTED: "5x55 6+1x4"}, "WorkerRestarting"),
    "one restart": ({STARTED: "5x55 6x4"}, None),
    "stalled": ({PROGRESS: "0x60"}, "Stalled"),
    "idle": ({PROGRESS: "0x60", LAG: "0x60"}, None),
    "first message after a quiet hour": ({PROGRESS: "0x60", LAG: "0x59 1"}, None),
    "backlog grows": ({LAG: "0+100x60"}, "FallingBehind"),
    "backlog drains": ({LAG: "9000-100x60"}, None),
    "a tenth is bad": ({DEAD_LETTERS: "0+10x60"}, "DeadLetters"),
    "all is bad": ({DOCUMENTS: "0x60"}, "DeadLetters"),
    "a topic is held, between two holds": ({HELD: "0x50 1x8 0"}, "TopicHeld"),
    "a topic was held": ({HELD: "0x30 1x9 0x19"}, None),
    "no traffic": ({DOCUMENTS: "0x60", DEAD_LETTERS: "0x60"}, None),
    "Triton down": ({TRITON_UP: "1x50 0x9"}, "TritonDown"),
    "Triton fails": ({ERRORS: "0+2x60"}, "TritonErrors"),
    "Triton failed once": ({ERRORS: "0x58 1x1"}, None),
    "rollout stuck": ({OTHER_MODEL: "1x60"}, "MixedModels"),
    "rollout under way": ({OTHER_MODEL: "_x50 1x10"}, None),
    "writer lost": ({WRITER: "1x40 0x19"}, "NoClusterWriter"),
    "writer moved": ({WRITER: "1x40 0x19", WRITER.replace(A, B): "0x41 1x18"}, None),
    "clusters off": ({WRITER: "0x60"}, None),
    "indicator writer lost": (
        {WRITER.replace("cluster", "indicator"): "1x40 0x19"},
        "NoIndicatorWriter",
    ),
    "giant cluster": ({LARGEST: "12x40 400x19"}, "GiantCluster"),
}


def promtool(*arguments):
    command = [program("promtool", package="prometheus"), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def unit_test(name, changes, alert):
    firing = [{"labels": f'{{alertname="Threatweave{alert}"}}', "value": 1}] if alert else []
    query = 'count by (alertname) (ALERTS{alertstate="firing"})'
    return {
        "name": name,
        "interval": "1m",
        "input_series": [{"series": s, "values": v} for s, v in (HEALTHY | changes).items()],
        "promql_expr_test": [{"expr": query, "eval_time": "60m", "exp_samples": firing}],
    }


def test_every_alert_has_a_case():
    rules = yaml.safe_load(RULES.read_text())["groups"][0]["rules"]
    tested = {f"Threatweave{alert}" for _, alert in CASES.values() if alert}
    assert tested == {rule["alert"] for rule in rules if "alert" in rule}


@pytest.mark.system
def test_the_configuration_is_valid():
    promtool("check", "config", DOCKER / "prometheus" / "prometheus.yml")


@pytest.mark.system
def test_each_case_fires_its_own_alert_and_no_other(tmp_path):
    tests = [unit_test(name, *case) for name, case in CASES.items()]
    path = tmp_path / "cases.yml"
    path.write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": tests}))
    promtool("test", "rules", path)
