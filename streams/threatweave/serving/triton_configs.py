"""What a model's config.pbtxt must say for Triton to run it well on a CPU."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

MOST_ENCODERS = 8
_ONE_THREAD = {
    # Or ONNX Runtime gives each model a pool as large as the machine.
    "intra_op_thread_count": 1,
    # A memory pattern is kept for each input shape, and we have thousands of shapes.
    "enable_mem_pattern": 0,
}
_TUNING = re.compile(rf"^(dynamic_batching|instance_group|.*({'|'.join(_ONE_THREAD)})).*\n", re.M)


def tuned_for_cpu(config: str, cores: int = MOST_ENCODERS) -> str:
    """One thread for each run, and an instance for each core of a model that reads token ids.

    An ensemble, or a model for a GPU, is returned as it is.
    """
    if "KIND_CPU" not in config:
        return config
    is_encoder = 'input { name: "input_ids"' in config and 'input { name: "hidden"' not in config
    lines = [
        f'parameters {{ key: "{key}" value {{ string_value: "{value}" }} }}'
        for key, value in _ONE_THREAD.items()
    ]
    if not is_encoder:
        # The batcher spins while requests of several shapes wait, and an encoder gains nothing.
        lines.append("dynamic_batching { }")
    count = min(cores, MOST_ENCODERS) if is_encoder else 1
    lines.append(f"instance_group {{ count: {count} kind: KIND_CPU }}")
    return _TUNING.sub("", config) + "\n".join([*lines, ""])


def run_heads_in_turn(repository: Path, ensembles: Mapping[str, Sequence[str]]) -> None:
    """Makes each head wait for the one before it, through an input that it ignores.

    The wheel's Triton crashes when a call is cancelled while two steps of its ensemble are due,
    which happens whenever a worker dies or gives up on a call.
    """
    for ensemble, heads in ensembles.items():
        for earlier, later in pairwise(heads):
            paths = (repository / name / "config.pbtxt" for name in (earlier, later, ensemble))
            before, head, steps = paths
            name, form = re.findall(r'^output { name: "(\w+)" (.*) }', before.read_text(), re.M)[0]
            turn = f'input {{ name: "turn" {form} optional: true }}\n'
            # Two ensembles may share the head.
            head.write_text(head.read_text().removesuffix(turn) + turn)
            step = f'model_name: "{later}"'
            waiting = f'{step} input_map {{ key: "turn" value: "{name}" }}'
            steps.write_text(steps.read_text().replace(step, waiting))
