"""BERT-base as fast as ONNX Runtime runs it."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import TensorProto
from onnxruntime.quantization import QuantType, quantize_dynamic

from threatweave.processes.machine import usable_cores
from threatweave.serving.ordered_calls import OrderedPool
from threatweave.serving.sessions import Session
from threatweave_training.export.encoder import encoder_graph
from threatweave_training.models.encoder import pretrained_encoder
from threatweave_training.recipe import EncoderRecipe

_WINDOW, _BATCH = 128, 4


def onnx_int8(model: str) -> Callable[[list[str]], None]:
    """The encoder alone, in our graph and on our threads, with no head, overlap or padding."""
    tokenizer, encoder = pretrained_encoder(EncoderRecipe(pretrained=model), [])
    graph = encoder_graph(encoder)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "int8.onnx")
        quantize_dynamic(
            graph,
            path,
            op_types_to_quantize=["MatMul"],
            weight_type=QuantType.QInt8,
            extra_options={"DefaultTensorType": TensorProto.FLOAT},
        )
        session, pool = Session(path), OrderedPool(usable_cores())

    def run(texts: list[str]) -> None:
        ids = np.concatenate([row.ids for row in tokenizer.encode_batch(texts)], dtype=np.int32)
        windows = np.resize(ids, (max(1, round(len(ids) / _WINDOW)), _WINDOW))
        firsts = range(0, len(windows), _BATCH)
        list(pool.map(session, ({"input_ids": windows[n : n + _BATCH]} for n in firsts)))

    return run
