"""Adds newly trained heads to those of a model repository with the same encoder."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from msgspec.structs import replace
from onnx import compose, helper

from threatweave.domain.errors import SetupError
from threatweave.serving.bundle import Bundle, Manifest
from threatweave.serving.protocol import ENCODER
from threatweave_training.export.graphs import Builder, rename_output
from threatweave_training.export.repository import model_path, write_model

_LOGITS = "label_logits"


def encoder_width(repository: Path) -> int:
    graph = onnx.load(model_path(repository, ENCODER), load_external_data=False).graph
    return int(graph.output[0].type.tensor_type.shape.dim[-1].dim_value)


def refuse_taken_names(base: Bundle, layers: set[str], schemes: set[str]) -> None:
    if taken := sorted((layers | schemes) & base.manifest.calibrations.keys()):
        raise SetupError(
            f"{base.folder} already has a head named {taken[0]}: start from the models without it"
        )


def _side_by_side(old: onnx.ModelProto, new: onnx.ModelProto, prefix: str) -> onnx.ModelProto:
    graph = old.graph
    added = compose.add_prefix_graph(new.graph, prefix, rename_inputs=False, rename_outputs=False)
    if graph.output[0].name == _LOGITS:
        halves = [f"{prefix}old_logits", f"{prefix}new_logits"]
        for part, name in zip((graph, added), halves, strict=True):
            rename_output(part, _LOGITS, name)
        added.node.append(helper.make_node("Concat", halves, [_LOGITS], axis=1))
        count = added.output.pop().type.tensor_type.shape.dim[-1].dim_value
        graph.output[0].type.tensor_type.shape.dim[-1].dim_value += count
    graph.input.extend(p for p in added.input if p.name not in {own.name for own in graph.input})
    old.opset_import.extend(each for each in new.opset_import if each not in old.opset_import)
    graph.node.extend(added.node)
    graph.initializer.extend(added.initializer)
    graph.output.extend(added.output)
    return old


def blend_logits(
    model: onnx.ModelProto, first: Sequence[int], second: Sequence[int], share: float, prefix: str
) -> onnx.ModelProto:
    """Each new logit lies between two old ones, this share of the way from the first."""
    graph, old = Builder(f"{prefix}blend"), f"{prefix}unblended_logits"
    rename_output(model.graph, _LOGITS, old)
    start, end = (graph.add("Gather", old, columns, axis=1) for columns in (first, second))
    way = graph.add("Mul", graph.add("Sub", end, start), np.float32(share))
    graph.add("Add", start, way, output=_LOGITS)
    model.graph.node.extend(graph.nodes)
    model.graph.initializer.extend(graph.constants)
    model.graph.output[0].type.tensor_type.shape.dim[-1].dim_value = len(first)
    return model


def extend(base: Bundle, folder: Path, added: Manifest) -> Manifest:
    """Brings the base's models into the folder, which holds the new ones."""
    base.verify(*base.manifest.files)
    for name, path in base.models.items():
        if not model_path(folder, name).exists():
            shutil.copytree(path.parent, model_path(folder, name).parent)
        elif name in ("ner", "classifier"):
            models = (onnx.load(path), onnx.load(model_path(folder, name)))
            write_model(folder, name, _side_by_side(*models, prefix=f"{base.version}/"))
    old = base.manifest
    return replace(
        old,
        word_lists=added.word_lists,
        tag_layers=old.tag_layers + added.tag_layers,
        labels=old.labels + added.labels,
        named_labels=old.named_labels + added.named_labels,
        calibrations=old.calibrations | added.calibrations,
    )
