"""How many processes, threads and batches a worker runs where the settings leave it open."""

from typing import NamedTuple

from threatweave.processes.machine import usable_cores, usable_memory
from threatweave.settings import Settings

# With one, a slow document would hold up all others.
FEWEST_PROCESSES = 2
# A process with the models in it, and room for a long report.
BYTES_PER_PROCESS = 2**29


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
    processes = max(FEWEST_PROCESSES, min(cores, usable_memory() // BYTES_PER_PROCESS))
    if enrich.threads and not (enrich.triton.url or enrich.rules_only):
        cores = enrich.threads
        processes = min(processes, cores)
    processes = worker.processes or processes
    # One partition alone can keep every process busy while a batch is being published.
    batches = worker.batches_in_flight or 2 * (processes + 1)
    processes = min(processes, batches)
    return Sizes(processes, max(1, cores // processes), batches)
