"""A bundle, with the runtime that serves it."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from threatweave.processes.machine import usable_cores
from threatweave.serving.bundle import Bundle
from threatweave.serving.caching import CachingRuntime
from threatweave.serving.options import TritonOptions
from threatweave.serving.protocol import Runtime


class Models(NamedTuple):
    bundle: Bundle
    runtime: Runtime


def open_models(
    folder: Path,
    triton: TritonOptions,
    threads: int | None,
    cache_mb: int,
    deferred: Collection[str] = (),
) -> Models:
    """In process, the `deferred` models are loaded on first use."""
    bundle = Bundle(folder)
    runtime: Runtime
    # Each runtime's library takes a while to import, and a process needs only one.
    if triton.url:
        from threatweave.serving.triton import TritonRuntime

        runtime = TritonRuntime(bundle, triton)
    else:
        from threatweave.serving.in_process import InProcessRuntime

        runtime = InProcessRuntime(bundle, threads or usable_cores(), deferred)
    return Models(bundle, CachingRuntime(runtime, cache_mb * 2**20) if cache_mb else runtime)
