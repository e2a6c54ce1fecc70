"""Writes a Triton model repository: weights, configurations and the manifest."""

import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import msgspec
import onnx
from onnx import TensorProto, external_data_helper

from threatweave.domain.errors import SetupError
from threatweave.serving.bundle import (
    MANIFEST_FILE,
    TOKENIZER_FILE,
    Bundle,
    Manifest,
    file_digest,
    version_of,
)
from threatweave.serving.protocol import (
    ENCODER,
    MAX_BATCH_ROWS,
    READ_SENSITIVE,
    READ_SENTENCES,
    SENSITIVE,
)
from threatweave.serving.triton_configs import tuned_for_cpu
from threatweave_training.export.graphs import EMBEDDINGS

_TYPES: dict[int, str] = {TensorProto.FLOAT: "TYPE_FP32", TensorProto.INT32: "TYPE_INT32"}
# Git hosts refuse large files.
_FILE_BYTES = 36_000_000
_SMALL_TENSOR_BYTES = 100_000


def model_path(folder: Path, name: str) -> Path:
    return folder / name / "1" / "model.onnx"


def clear_models(folder: Path) -> None:
    """Those of an earlier repository here, which would be served beside the new ones."""
    if (folder / MANIFEST_FILE).is_file():
        for config in list(folder.glob("*/config.pbtxt")):
            shutil.rmtree(config.parent)


def refuse_overwriting(start: Path, out: Path) -> None:
    if out.resolve() == start.resolve():
        raise SetupError("--out would overwrite the models that the run starts from")


def publish(draft: Path, target: Path) -> None:
    clear_models(target)
    shutil.copytree(draft, target, dirs_exist_ok=True)


def write_model(folder: Path, name: str, model: onnx.ModelProto) -> None:
    """The frozen embedding table gets a file of its own, which a retraining leaves unchanged."""
    path = model_path(folder, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    for stale in path.parent.glob("*.bin"):
        stale.unlink()
    inside = outside = 0
    for tensor in model.graph.initializer:
        size = len(tensor.raw_data)
        if tensor.name == EMBEDDINGS:
            _move_out(tensor, path.with_name(f"{EMBEDDINGS}.bin"))
        elif inside + size > _FILE_BYTES and size > _SMALL_TENSOR_BYTES:
            _move_out(tensor, path.with_name(f"weights-{outside // _FILE_BYTES + 1}.bin"))
            outside += size
        else:
            inside += size
    path.write_bytes(model.SerializeToString())


def _move_out(tensor: TensorProto, path: Path) -> None:
    with path.open("ab") as file:
        external_data_helper.set_external_data(tensor, path.name, file.tell(), len(tensor.raw_data))
        file.write(tensor.raw_data)
    tensor.ClearField("raw_data")


def copy_weights(bundle: Bundle, draft: Path) -> None:
    bundle.verify(*bundle.manifest.files)
    for name in bundle.manifest.files:
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(bundle.folder / name, draft / name)


def _columns(graph: onnx.GraphProto) -> int:
    return int(graph.input[-1].type.tensor_type.shape.dim[-1].dim_value)


def seal(folder: Path, manifest: Manifest, *, gpu: bool = False) -> None:
    """Ties the files in the folder to the manifest, and tells Triton how to serve them."""
    paths = [folder / TOKENIZER_FILE, *sorted(folder.glob("*/1/[!.]*"))]
    manifest.files = {path.relative_to(folder).as_posix(): file_digest(path) for path in paths}
    graphs = {
        path.parts[-3]: onnx.load(path, load_external_data=False).graph
        for path in paths
        if path.suffix == ".onnx"
    }
    manifest.ensembles = _ensembles(graphs)
    if "conre" in graphs:
        manifest.pair_columns = _columns(graphs["conre"])
    if "names" in graphs:
        manifest.name_columns = _columns(graphs["names"])
    encoded = msgspec.json.encode(manifest)
    (folder / MANIFEST_FILE).write_bytes(encoded + b"\n")
    version = f'parameters {{ key: "bundle" value {{ string_value: "{version_of(encoded)}" }} }}'
    configs = {name: _model_config(graph, gpu) for name, graph in graphs.items()}
    for name, heads in manifest.ensembles.items():
        configs[name] = _ensemble_config({step: graphs[step] for step in (ENCODER, *heads)})
        (folder / name / "1").mkdir(parents=True, exist_ok=True)
        (folder / name / "1" / ".keep").touch()
    for name, lines in configs.items():
        head = [f'name: "{name}"', f"max_batch_size: {MAX_BATCH_ROWS}", version]
        (folder / name / "config.pbtxt").write_text(tuned_for_cpu("\n".join([*head, *lines, ""])))


def _ensembles(graphs: dict[str, onnx.GraphProto]) -> dict[str, list[str]]:
    """A model that takes hidden states is a head: of contexts if it takes a focus too."""
    ensembles = defaultdict(list)
    for name, graph in graphs.items():
        if "hidden" in (inputs := {port.name for port in graph.input}) and name != SENSITIVE:
            ensembles["read_contexts" if "focus" in inputs else READ_SENTENCES].append(name)
    if SENSITIVE in graphs:
        ensembles[READ_SENSITIVE] = [*ensembles[READ_SENTENCES], SENSITIVE]
    return dict(ensembles)


def _ports(direction: str, ports: Iterable[onnx.ValueInfoProto]) -> list[str]:
    return [
        f'{direction} {{ name: "{port.name}" data_type: {_TYPES[tensor.elem_type]} '
        f"dims: {[axis.dim_value or -1 for axis in tensor.shape.dim[1:]]} }}"
        for port in ports
        if (tensor := port.type.tensor_type)
    ]


def _model_config(graph: onnx.GraphProto, gpu: bool) -> list[str]:
    return [
        'backend: "onnxruntime"',
        *_ports("input", graph.input),
        *_ports("output", graph.output),
        "dynamic_batching { }",
        # ONNX Runtime has no GPU kernels for these int8 products.
        f"instance_group {{ count: 1 kind: {'KIND_GPU' if gpu else 'KIND_CPU'} }}",
    ]


def _ensemble_config(steps: dict[str, onnx.GraphProto]) -> list[str]:
    inner = {port.name for port in steps[ENCODER].output}
    inputs = {p.name: p for graph in steps.values() for p in graph.input if p.name not in inner}
    outputs = [p for graph in steps.values() for p in graph.output if p.name not in inner]
    lines = ['platform: "ensemble"', *_ports("input", inputs.values()), *_ports("output", outputs)]
    lines.append("ensemble_scheduling {")
    for name, graph in steps.items():
        lines += ["  step {", f'    model_name: "{name}"', "    model_version: -1"]
        for direction, ports in (("input", graph.input), ("output", graph.output)):
            lines += [f'    {direction}_map {{ key: "{p.name}" value: "{p.name}" }}' for p in ports]
        lines.append("  }")
    return [*lines, "}"]
