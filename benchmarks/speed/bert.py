"""BERT-base doing NER alone: as most people run it, and as fast as ONNX Runtime runs it."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import transformers
from onnx import TensorProto
from onnxruntime.quantization import QuantType, quantize_dynamic

from threatweave.processes.machine import usable_cores
from threatweave.serving.ordered_calls import OrderedPool
from threatweave.serving.sessions import Session
from threatweave_training.export.encoder import encoder_graph
from threatweave_training.models.encoder import pretrained_encoder
from threatweave_training.recipe import EncoderRecipe

Peer = Callable[[list[str]], object]

ENGLISH, CHINESE = "dslim/bert-base-NER", "google-bert/bert-base-chinese"
_WINDOW, _BATCH = 128, 4
_LONGEST_POST, _POSTS_PER_BATCH = 500, 16


def pipeline(model: str) -> Peer:
    """The Chinese model gets an untrained head, which costs the same."""
    torch.set_num_threads(usable_cores())
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tagger = transformers.pipeline("ner", model, aggregation_strategy="simple", stride=32)

    def run(texts: list[str]) -> None:
        # Short texts go in batches of like length. A long one fills its own 512-token windows.
        are_short = max(map(len, texts)) < _LONGEST_POST
        tagger(sorted(texts, key=len), batch_size=_POSTS_PER_BATCH if are_short else 1)

    return run


def onnx_int8(model: str) -> Peer:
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
