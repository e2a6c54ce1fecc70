"""The encoders, and their first weights from a pretrained BERT or ALBERT."""

from collections.abc import Sequence
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from threatweave.domain.errors import SetupError
from threatweave.text.windows import MAX_WINDOW
from threatweave_training.models.static import (
    CHARACTERS,
    LONGEST_SPELLING,
    StaticEncoder,
    StaticShape,
)
from threatweave_training.models.transformer import Layer, Transformer, TransformerShape
from threatweave_training.recipe import EncoderRecipe
from threatweave_training.vocabulary import adopt, prune, rows_for

Encoder = Transformer | StaticEncoder
EncoderShape = TransformerShape | StaticShape

# The commits of the models that the shipped bundle starts from.
_REVISIONS = {
    "FacebookAI/xlm-roberta-base": "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089",
    "google-bert/bert-base-chinese": "8f23c25b06e129b6c986331a13d8d025a92cf0ea",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
}


def quantize_rows(table: Tensor) -> tuple[Tensor, Tensor]:
    """Int8 rows, and the scale of each."""
    scales = table.abs().amax(dim=1, keepdim=True).clamp_min(1e-8) / 127
    return (table / scales).round().to(torch.int8), scales


def empty_encoder(shape: EncoderShape) -> Encoder:
    return Transformer(shape) if isinstance(shape, TransformerShape) else StaticEncoder(shape)


def _pretrained(name: str) -> tuple[Any, Any]:
    """The model and its tokenizer."""
    revision, kinds = _REVISIONS.get(name, "main"), (AutoModel, AutoTokenizer)
    try:
        model, original = (kind.from_pretrained(name, revision=revision) for kind in kinds)
    except (OSError, ValueError) as error:
        raise SetupError(f"cannot load the encoder {name}: {error}") from error
    if model.config.model_type not in ("bert", "albert", "xlm-roberta"):
        raise SetupError(f"{name} is no BERT, ALBERT or XLM-RoBERTa model")
    return model, original


@torch.no_grad()
def encoder_for_tokenizer(name: str, tokenizer: Tokenizer, layers: int | None) -> Transformer:
    """A pretrained model that takes the ids of a bundle's tokenizer."""
    model, original = _pretrained(name)
    table = rows_for(tokenizer, original, model.embeddings.word_embeddings.weight)
    return _transformer(model, table, layers)


@torch.no_grad()
def pretrained_encoder(recipe: EncoderRecipe, texts: Sequence[str]) -> tuple[Tokenizer, Encoder]:
    """`texts` decide which pieces a pruned vocabulary keeps."""
    model, original = _pretrained(recipe.pretrained)
    table = model.embeddings.word_embeddings.weight
    if recipe.vocabulary_size:
        tokenizer, table = prune(original.backend_tokenizer, table, texts, recipe.vocabulary_size)
    else:
        tokenizer, table = adopt(original, table)
    if recipe.layers == 0:
        return tokenizer, _static(tokenizer, table, recipe.characters)
    return tokenizer, _transformer(model, table, recipe.layers)


def _static(tokenizer: Tokenizer, table: Tensor, characters: tuple[str, ...]) -> StaticEncoder:
    shape = StaticShape(pieces=len(table), table_width=table.shape[1], characters=characters)
    encoder = StaticEncoder(shape)
    encoder.words.weight.copy_(nn.functional.layer_norm(table, table.shape[1:]) / 2)
    spellings = [[0] * LONGEST_SPELLING for _ in table]
    for piece, index in tokenizer.get_vocab().items():
        codes = [1 + ord(letter) % (CHARACTERS - 1) for letter in piece[:LONGEST_SPELLING]]
        spellings[index][: len(codes)] = codes
    encoder.spellings.copy_(torch.tensor(spellings))
    return encoder


def _transformer(model: Any, table: Tensor, layers: int | None) -> Transformer:
    config, embeddings = model.config, model.embeddings
    layers = layers or config.num_hidden_layers
    if layers > config.num_hidden_layers:
        raise SetupError(f"the encoder has only {config.num_hidden_layers} layers")
    encoder = Transformer(
        TransformerShape(
            pieces=len(table),
            table_width=table.shape[1],
            width=config.hidden_size,
            heads=config.num_attention_heads,
            feed_forward=config.intermediate_size,
            layers=layers,
            shared=config.model_type == "albert",
            epsilon=config.layer_norm_eps,
        )
    )
    # Training sees the table as it will be stored.
    encoder.table.copy_(torch.mul(*quantize_rows(table)))
    # RoBERTa counts its positions from after the padding's id.
    first = getattr(embeddings, "padding_idx", -1) + 1
    positions = embeddings.position_embeddings.weight[first : first + MAX_WINDOW]
    encoder.positions.copy_(positions + embeddings.token_type_embeddings.weight[0])
    encoder.input_norm = embeddings.LayerNorm
    if encoder.lift:
        encoder.lift = model.encoder.embedding_hidden_mapping_in
        old = model.encoder.albert_layer_groups[0].albert_layers[0]
        block = (old.ffn, old.ffn_output, old.full_layer_layer_norm)
        _fill(encoder.layers[0], old.attention, old.attention, block)
    else:
        for layer, old in zip(encoder.layers, model.encoder.layer, strict=False):
            block = (old.intermediate.dense, old.output.dense, old.output.LayerNorm)
            _fill(layer, old.attention.self, old.attention.output, block)
    return encoder


def _fill(layer: Layer, attention: Any, output: Any, block: tuple[Any, Any, Any]) -> None:
    projections = (attention.query, attention.key, attention.value)
    layer.project.weight.copy_(torch.cat([linear.weight for linear in projections]))
    layer.project.bias.copy_(torch.cat([linear.bias for linear in projections]))
    layer.mix, layer.attention_norm = output.dense, output.LayerNorm
    layer.widen, layer.narrow, layer.output_norm = block
