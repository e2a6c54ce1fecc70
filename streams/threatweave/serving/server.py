"""The real Triton server from NVIDIA's wheel, without Docker."""

import contextlib
import http.client
import importlib.metadata
import importlib.util
import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from typing import NamedTuple, Self

from threatweave.domain.errors import SetupError
from threatweave.processes.machine import usable_cores
from threatweave.serving.bundle import Bundle
from threatweave.serving.location import SHIPPED_REPOSITORY
from threatweave.serving.triton_configs import run_heads_in_turn, tuned_for_cpu

_START_SECONDS = 180
_STOP_SECONDS = 15


class Ports(NamedTuple):
    http: int
    grpc: int
    metrics: int


def free_ports() -> Ports:
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        return Ports(*(listener.getsockname()[1] for listener in sockets))


def _wheel_folder() -> Path:
    spec = importlib.util.find_spec("pytriton")
    if spec is None or spec.origin is None:
        raise SetupError(
            "NVIDIA's Triton wheel is not installed: it needs Linux, Python 3.11 or 3.12, "
            "and the extra `triton`"
        )
    if not importlib.metadata.version("numpy").startswith("1."):
        raise SetupError("NVIDIA's Triton wheel needs numpy 1: install the extra `triton`")
    return Path(spec.origin).parent / "tritonserver"


def why_no_triton() -> str | None:
    """What keeps the server from running here, if anything does."""
    try:
        _wheel_folder()
    except SetupError as error:
        return str(error)
    return None


class LocalTriton:
    """A running server, for the length of a `with` block."""

    def __init__(
        self,
        repository: Path = SHIPPED_REPOSITORY,
        *,
        host: str = "127.0.0.1",
        ports: Ports | None = None,
    ) -> None:
        self.repository, self.host, self.ports = repository, host, ports or free_ports()
        self.url = f"{host}:{self.ports.grpc}"
        self.metrics_url = f"http://{host}:{self.ports.metrics}/metrics"

    def __enter__(self) -> Self:
        wheel = _wheel_folder()
        bundle = Bundle(self.repository)
        bundle.verify(*bundle.manifest.files)
        for port in self.ports:
            try:
                socket.create_server((self.host, port)).close()
            except OSError as error:
                raise SetupError(
                    f"cannot listen on {self.host}:{port}: {error.strerror}"
                ) from error
        with contextlib.ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="triton-")))
            self._log = scratch / "triton.log"
            self.process = subprocess.Popen(
                self._command(wheel, scratch),
                env=_environment(wheel),
                stdout=stack.enter_context(self._log.open("wb")),
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            stack.callback(self._stop)
            self._wait_until_ready()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def log_tail(self) -> str:
        """The server's errors, which its tables of options would otherwise bury."""
        lines = self._log.read_text(errors="replace").splitlines()
        errors = [line for line in lines if line.startswith(("E", "error")) or "Error" in line]
        return "\n".join((errors or lines)[-12:])

    def _command(self, wheel: Path, scratch: Path) -> list[str]:
        backends = scratch / "backends"
        python = backends / "python"
        shutil.copytree(wheel / "backends" / "python", python)
        stub = wheel / "python_backend_stubs" / sysconfig.get_python_version()
        shutil.copytree(stub, python, dirs_exist_ok=True)
        (backends / "onnxruntime").mkdir()
        shutil.copy(
            Path(__file__).with_name("triton_backend.py"), backends / "onnxruntime/model.py"
        )
        repository = _for_this_machine(self.repository, scratch / "models")
        return [
            str(wheel / "bin" / "tritonserver"),
            f"--model-repository={repository}",
            f"--backend-directory={backends}",
            f"--backend-config=python,shm-region-prefix-name=threatweave-{self.ports.grpc}-",
            "--disable-auto-complete-config",
            "--allow-gpu-metrics=false",
            "--exit-timeout-secs=5",
            *(f"--{name}-address={self.host}" for name in Ports._fields),
            *(f"--{name}-port={port}" for name, port in self.ports._asdict().items()),
        ]

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            connection = http.client.HTTPConnection(self.host, self.ports.http, timeout=5)
            with contextlib.closing(connection), contextlib.suppress(OSError):
                connection.request("GET", "/v2/health/ready")
                if connection.getresponse().status == http.HTTPStatus.OK:
                    return
            time.sleep(0.1)
        raise SetupError(f"Triton did not start. Its last words:\n{self.log_tail()}")

    def _stop(self) -> None:
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(_STOP_SECONDS)
        # A server that was killed leaves its models' processes and their shared memory behind.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        for region in Path("/dev/shm").glob(f"threatweave-{self.ports.grpc}-*"):
            region.unlink(missing_ok=True)


def _for_this_machine(repository: Path, copy: Path) -> Path:
    """Each instance of our stand-in backend is a process that uses one core."""
    shutil.copytree(repository, copy, copy_function=shutil.copyfile)
    for config in copy.glob("*/config.pbtxt"):
        config.write_text(tuned_for_cpu(config.read_text(), usable_cores()))
    run_heads_in_turn(copy, Bundle(repository).manifest.ensembles)
    return copy


def _environment(wheel: Path) -> dict[str, str]:
    """The backend's stub finds Python's packages through PATH, and libpython through LIBDIR."""
    first = {
        "PATH": [Path(sys.executable).parent],
        "LD_LIBRARY_PATH": [
            sysconfig.get_config_var("LIBDIR"),
            wheel.parent.parent / "nvidia_pytriton.libs",
        ],
    }
    return os.environ | {
        name: os.pathsep.join(map(str, filter(None, [*folders, os.environ.get(name)])))
        for name, folders in first.items()
    }
