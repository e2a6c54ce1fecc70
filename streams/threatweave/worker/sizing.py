"""How many processes, threads and batches a worker runs where the settings leave it open."""

from typing import NamedTuple

from threatweave.processes.machine import usable_cores, usable_memory
from threatweave.settings import Settings

# With one, a slow document would hold up all others.
FEWEST_PROCESSES = 2
# The worker's own process, with its backlog and the writers of the state.
OWN_BYTES = 512 * 2**20
# Each has room for a long report. With the models in it, a process peaks at about 420 MB.
BYTES_WITH_MODELS, BYTES_WITHOUT_MODELS = 640 * 2**20, 384 * 2**20


class Sizes(NamedTuple):
    processes: int
    threads: int
    """For the models, in each process."""
    batches: int
    """Started and not yet confirmed."""

    @property
    def batches_per_partition(self) -> int:
        """The other half stays free for the other partitions while a slow batch holds this one."""
        return (self.batches + 1) // 2


def sizes_for(settings: Settings) -> Sizes:
    worker, enrich = settings.worker, settings.enrich
    cores = usable_cores()
    holds_models = not (enrich.triton.url or enrich.rules_only)
    each = BYTES_WITH_MODELS if holds_models else BYTES_WITHOUT_MODELS
    processes = max(FEWEST_PROCESSES, min(cores, (usable_memory() - OWN_BYTES) // each))
    if enrich.threads and holds_models:
        cores = enrich.threads
        processes = min(processes, cores)
    processes = worker.processes or processes
    # One partition alone can keep every process busy while a batch is being published.
    batches = worker.batches_in_flight or 2 * (processes + 1)
    processes = min(processes, batches)
    return Sizes(processes, max(1, cores // processes), batches)
