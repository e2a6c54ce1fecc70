"""A repository for a GPU, made from an int8 one: ONNX Runtime runs int8 products on the CPU."""

import shutil
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnxruntime.transformers.float16 import convert_float_to_float16

from threatweave.serving.bundle import TOKENIZER_FILE, Bundle
from threatweave.serving.protocol import ENCODER
from threatweave.stages.names.second_look import SECOND_LOOK
from threatweave_training.export.graphs import Builder
from threatweave_training.export.quantize import replace_nodes
from threatweave_training.export.repository import clear_models, seal, write_model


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


def write_fp16(source: Path, target: Path) -> None:
    """The two encoders, which are nearly all of the work, in fp16; the small models in fp32."""
    bundle = Bundle(source)
    bundle.verify(*bundle.manifest.files)
    clear_models(target)
    target.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source / TOKENIZER_FILE, target / TOKENIZER_FILE)
    for name, path in bundle.models.items():
        model = dequantize(onnx.load(path))
        if name in (ENCODER, SECOND_LOOK):
            model = convert_float_to_float16(
                model, keep_io_types=True, disable_shape_infer=True, op_block_list=[]
            )
        write_model(target, name, model)
    seal(target, bundle.manifest, gpu=True)
