import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest

from tests.worker.harness import ROOT
from tests.worker.misbehaving import load_models, misbehave, refuse_to_start, wait_for_file
from tests.worker.servers import wait_until
from threatweave.domain.errors import BadInputError, SetupError, UnavailableError
from threatweave.processes import machine
from threatweave.processes.child import JobFailedError
from threatweave.processes.pool import ProcessPool
from threatweave.settings import Settings
from threatweave.worker import sizing


def pool_of(size, setup=load_models, cpu_seconds=60):
    return closing(ProcessPool(setup, size=size, cpu_seconds=cpu_seconds, memory_mb=128))


def waiting_process(path):
    note = path.with_suffix(".pid")
    return int(wait_until(lambda: note.exists() and note.read_text(), "the job to start"))


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    return True


@pytest.mark.parametrize(
    ("how", "cause"), [("spin", "time"), ("exit", "crash"), ("grow", "memory"), ("raise", "bug")]
)
def test_only_the_culprit_fails(tmp_path, how, cause):
    with ThreadPoolExecutor() as threads, pool_of(2) as pool:
        innocent = threads.submit(pool.run, wait_for_file, tmp_path / "go")
        waiting_process(tmp_path / "go")

        with pytest.raises(JobFailedError) as failure:
            pool.run(misbehave, how)

        assert failure.value.cause == cause
        assert "secret" not in failure.value.detail
        assert pool.run(misbehave, "calm")
        (tmp_path / "go").touch()
        assert innocent.result() == "done"


def test_a_job_that_hangs_without_computing_is_ended():
    with pool_of(1, cpu_seconds=0.1) as pool, pytest.raises(JobFailedError, match="hung"):
        pool.run(misbehave, "sleep")


def test_one_process_does_all_that_comes_in_turn_and_our_errors_come_back():
    with pool_of(4) as pool:
        first = pool.run(misbehave, "calm")
        with pytest.raises(BadInputError, match="no text") as refusal:
            pool.run(misbehave, "refuse")
        assert refusal.value.reason == "unsupported"
        assert pool.run(misbehave, "calm") == first


def test_an_idle_process_killed_from_outside_fails_no_job():
    with pool_of(1) as pool:
        first = pool.run(misbehave, "calm")
        psutil.Process(first).kill()
        wait_until(lambda: has_ended(first), "the process to end")
        assert pool.run(misbehave, "calm") != first


def test_closing_condemns_no_running_job(tmp_path):
    with ThreadPoolExecutor() as threads, pool_of(1) as pool:
        job = threads.submit(pool.run, wait_for_file, tmp_path / "never")
        waiting_process(tmp_path / "never")
    assert isinstance(job.exception(), UnavailableError)


def test_a_busy_process_ends_with_its_killed_parent(tmp_path):
    program = (
        "import sys; from tests.worker.misbehaving import wait_for_file; "
        "from threatweave.processes.pool import ProcessPool; "
        "ProcessPool(object, size=1, cpu_seconds=60, memory_mb=64).run(wait_for_file, sys.argv[1])"
    )
    command = [sys.executable, "-c", f"import sys; sys.path.append({str(ROOT)!r}); {program}"]
    with subprocess.Popen([*command, tmp_path / "never"]) as parent:
        try:
            child = waiting_process(tmp_path / "never")
        finally:
            parent.kill()
    wait_until(lambda: has_ended(child), "the child to end")


def test_a_process_that_cannot_start_is_a_wrong_setup():
    with pool_of(1, refuse_to_start) as pool, pytest.raises(SetupError, match="KeyError at"):
        pool.start(1)


@pytest.mark.parametrize(
    ("cpu", "memory", "settings", "sizes"),
    [
        ("max 100000", "max", {}, (16, 1, 34)),
        ("350000 100000", "max", {}, (4, 1, 10)),
        ("50000 100000", "max", {}, (2, 1, 6)),
        ("max 100000", str(2**31), {}, (2, 8, 6)),
        ("max 100000", str(2**32), {}, (5, 3, 12)),
        ("max 100000", str(2**31), {"enrich": {"rules_only": True}}, (4, 4, 10)),
        ("max 100000", "max", {"enrich": {"threads": 3}}, (3, 1, 8)),
        ("max 100000", "max", {"worker": {"processes": 1}}, (1, 16, 4)),
        ("max 100000", "max", {"worker": {"batches_in_flight": 3}}, (3, 5, 3)),
    ],
)
def test_sizes_follow_the_container_and_the_settings(
    monkeypatch, tmp_path, cpu, memory, settings, sizes
):
    (tmp_path / "cpu.max").write_text(f"{cpu}\n")
    (tmp_path / "memory.max").write_text(f"{memory}\n")
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    monkeypatch.setattr(machine.os, "sched_getaffinity", lambda _: range(16))
    monkeypatch.setattr(machine.os, "sysconf", lambda _: 2**24)

    assert sizing.sizes_for(Settings(**settings)) == sizes
