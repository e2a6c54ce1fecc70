"""The model: one hidden layer over the facts, plus a weight for each word. It trains in seconds."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper
from scipy import sparse
from torch import nn

from threatweave.domain.readings import Floats, Ints
from threatweave.serving.protocol import Tensors
from threatweave.stages.verdicts.features import (
    FACT_BUCKETS,
    FACT_COLUMNS,
    WORD_BUCKETS,
    WORD_COLUMNS,
)
from threatweave.stages.verdicts.model import MODEL, OUTPUTS
from threatweave_training.export.graphs import OPSET, Builder, with_fused_operators

_WIDTH = 16
_STEPS = 60
_RATE = 0.06
_FACT_DROPOUT = 0.2
# Each weight's square costs this much, against one labelled value's loss.
_DECAY = {"facts": 1.0, "direct": 1.5, "words": 3.0, "mixing": 0.6}


class IndicatorWeights(NamedTuple):
    facts: Floats
    """From each fact's bucket to the hidden layer."""
    mixing: Floats
    """From the hidden layer to the outputs."""
    direct: Floats
    """From each fact's bucket straight to the outputs."""
    words: Floats

    @classmethod
    def mean(cls, members: Sequence[Self]) -> Self:
        """One model whose answer is the mean of theirs."""
        facts, mixing, direct, words = zip(*members, strict=True)
        return cls(
            np.hstack(facts),
            np.vstack(mixing) / len(members),
            np.mean(direct, 0),
            np.mean(words, 0),
        )

    def logits(self, tensors: Tensors) -> Floats:
        facts, words = _matrices(tensors)
        hidden = np.maximum(facts @ self.facts, 0)
        return np.asarray(hidden @ self.mixing + facts @ self.direct + words @ self.words)

    def graph(self) -> onnx.ModelProto:
        build = Builder(MODEL)

        def summed(table: Floats, buckets: str) -> str:
            halves = build.add("Gather", table.astype(np.float16), buckets)
            rows = build.add("Cast", halves, to=TensorProto.FLOAT)
            return build.add("ReduceSum", rows, np.array([1]), keepdims=0)

        hidden = build.add("Relu", summed(self.facts, "facts"))
        mixed = build.add("MatMul", hidden, self.mixing.astype(np.float32))
        build.add(
            "Sum", mixed, summed(self.direct, "facts"), summed(self.words, "words"), output="logits"
        )
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT32, ["batch", columns])
            for name, columns in (("facts", FACT_COLUMNS), ("words", WORD_COLUMNS))
        ]
        output = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", len(OUTPUTS)])
        graph = helper.make_graph(build.nodes, MODEL, inputs, [output], build.constants)
        return with_fused_operators(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)])
        )


def _matrices(tensors: Tensors) -> tuple[sparse.csr_array, sparse.csr_array]:
    def counted(table: Ints, buckets: int) -> sparse.csr_array:
        rows, columns = table.nonzero()
        ones = np.ones(len(rows), np.float32)
        return sparse.csr_array((ones, (rows, table[rows, columns])), (len(table), buckets))

    return counted(tensors["facts"], FACT_BUCKETS), counted(tensors["words"], WORD_BUCKETS)


def fit_weights(tensors: Tensors, answers: Floats, weights: Floats, seed: int) -> IndicatorWeights:
    """`answers` and `weights` have a column for each output. An open answer weighs nothing."""
    rng = np.random.default_rng(seed)
    facts, words = _matrices(tensors)
    outputs = len(OUTPUTS)
    # Padding and unseen buckets keep their zeros, and so change no answer.
    seen_facts, seen_words = (np.flatnonzero(each.sum(0) > 1) for each in (facts, words))
    facts, words = facts[:, seen_facts], words[:, seen_words]
    model = IndicatorWeights(
        facts=rng.normal(0, 0.1, (len(seen_facts), _WIDTH)).astype(np.float32),
        mixing=rng.normal(0, 0.3, (_WIDTH, outputs)).astype(np.float32),
        direct=np.zeros((len(seen_facts), outputs), np.float32),
        words=np.zeros((len(seen_words), outputs), np.float32),
    )
    # Torch only steps the arrays: SciPy's sparse products are several times faster than its own.
    parameters = [nn.Parameter(torch.from_numpy(table)) for table in model]
    optimiser = torch.optim.Adam(parameters, _RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.05, _STEPS)
    for _ in range(_STEPS):
        kept = facts.copy()
        kept.data *= (rng.random(kept.nnz, np.float32) > _FACT_DROPOUT) / np.float32(
            1 - _FACT_DROPOUT
        )
        gradients = _gradients(model, kept, words, answers, weights)
        for name, parameter, table, gradient in zip(
            model._fields, parameters, model, gradients, strict=True
        ):
            parameter.grad = torch.from_numpy(gradient + _DECAY[name] * table)
        optimiser.step()
        schedule.step()
    return model._replace(
        facts=_spread(model.facts, seen_facts, FACT_BUCKETS),
        direct=_spread(model.direct, seen_facts, FACT_BUCKETS),
        words=_spread(model.words, seen_words, WORD_BUCKETS),
    )


def _gradients(
    model: IndicatorWeights,
    facts: sparse.csr_array,
    words: sparse.csr_array,
    answers: Floats,
    weights: Floats,
) -> IndicatorWeights:
    """Of the weighted logistic loss."""
    hidden = np.maximum(facts @ model.facts, 0)
    logits = hidden @ model.mixing + facts @ model.direct + words @ model.words
    errors = ((1 + np.tanh(logits / 2)) / 2 - answers) * weights
    return IndicatorWeights(
        facts=facts.T @ (errors @ model.mixing.T * (hidden > 0)),
        mixing=hidden.T @ errors,
        direct=facts.T @ errors,
        words=words.T @ errors,
    )


def _spread(table: Floats, buckets: Ints, count: int) -> Floats:
    whole = np.zeros((count, table.shape[1]), np.float32)
    whole[buckets] = table
    return whole
