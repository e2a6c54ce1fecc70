"""A repository for a GPU, since ONNX Runtime runs int8 products on the CPU."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from msgspec.structs import replace
from onnx import numpy_helper
from onnxruntime.transformers.float16 import convert_float_to_float16

from threatweave.serving.bundle import TOKENIZER_FILE, Bundle, file_digest
from threatweave.serving.protocol import ENCODER
from threatweave.stages.names.second_look import SECOND_LOOK
from threatweave_training.export.graphs import Builder
from threatweave_training.export.quantize import replace_nodes
from threatweave_training.export.repository import clear_models, model_path, seal, write_model

_ENCODERS = (ENCODER, SECOND_LOOK)
_BATCH_TOKENS = 16_384


def _unquantised_path(run: Path, int8: Path) -> Path:
    """Named for the int8 model, so that no other run's weights can be taken for its own."""
    return run / "unquantised" / f"{file_digest(int8)}.onnx"


def keep_unquantised(run: Path, exported: tuple[Path, str], graph: onnx.ModelProto) -> None:
    path = _unquantised_path(run, model_path(*exported))
    path.parent.mkdir(exist_ok=True)
    onnx.save(graph, path)


def dequantize(model: onnx.ModelProto) -> onnx.ModelProto:
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    graph, sources = Builder("float"), {}
    for node in model.graph.node:
        if node.op_type == "QuantizeLinear":
            sources[node.output[0]] = node.input[0]
        elif node.op_type == "MatMulIntegerToFloat":
            codes, scales = (numpy_helper.to_array(constants[node.input[i]]) for i in (1, 3))
            product = graph.add("MatMul", sources[node.input[0]], codes.astype(np.float32) * scales)
            bias = node.input[6:]
            graph.add("Add" if bias else "Identity", product, *bias, output=node.output[0])
        else:
            graph.nodes.append(node)
    return replace_nodes(model, graph)


def write_fp16(source: Path, target: Path, runs: Sequence[Path]) -> list[str]:
    """The two encoders, which are nearly all of the work, in fp16; the small models in fp32.

    Returns the encoders whose unquantised weights no run holds. They are widened from int8.
    """
    bundle = Bundle(source)
    bundle.verify(*bundle.manifest.files)
    clear_models(target)
    target.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source / TOKENIZER_FILE, target / TOKENIZER_FILE)
    widened = []
    for name, path in bundle.models.items():
        kept = next(filter(Path.exists, (_unquantised_path(run, path) for run in runs)), None)
        model = onnx.load(kept) if kept else dequantize(onnx.load(path))
        if name in _ENCODERS:
            widened += [] if kept else [name]
            model = convert_float_to_float16(
                model, keep_io_types=True, disable_shape_infer=True, op_block_list=[]
            )
        write_model(target, name, model)
    seal(target, replace(bundle.manifest, batch_tokens=_BATCH_TOKENS), gpu=True)
    return widened
