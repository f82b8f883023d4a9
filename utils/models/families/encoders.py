"""Encoders in BERT's manner, and T5, which has an encoder and a decoder."""

from __future__ import annotations

from ..blocks.base import Tensor, linear
from ..keys import Keys
from ..options import Options, UnusableError
from ..sizes import Layer, Sizes
from . import decoder
from .classic import CLASSIC, NO_CROSS_ATTENTION
from .decoder import LLAMA, NO_HEAD_DIM


def _dense(sizes: Sizes, *, bias: bool = True) -> list[Tensor]:
    return linear("dense", sizes.hidden, sizes.hidden, bias=bias)


def _classifier(sizes: Sizes) -> list[Tensor]:
    return linear("classifier", sizes.hidden, sizes.labels, bias=True)


def _logits_bias(sizes: Sizes) -> list[Tensor]:
    return [Tensor("lm_head.bias", sizes.vocab, "tensor")]


def _distilbert_head(sizes: Sizes) -> list[Tensor]:
    task = sizes.family.task
    if task == "language":
        return _dense(sizes) + decoder.norm(sizes) + _logits_bias(sizes)
    if task == "embedding":
        return []
    if task == "sequence_classification":
        return _dense(sizes) + _classifier(sizes)
    return _classifier(sizes)


def _bert_head(sizes: Sizes) -> list[Tensor]:
    """Without a task it has a pooler. The logits' bias is there twice, unless it is tied as the embedding is."""
    if sizes.family.task == "embedding":
        return _dense(sizes)
    if sizes.family.task == "language" and not sizes.family.tied:
        return _distilbert_head(sizes) + _logits_bias(sizes)
    return _distilbert_head(sizes)


def _modernbert_norm(sizes: Sizes) -> list[Tensor]:
    tensors = decoder.norm(sizes)
    if sizes.options.flag("norm_bias"):
        tensors.append(Tensor("norm.bias", sizes.hidden))
    return tensors


def _modernbert_layer(sizes: Sizes, index: int) -> Layer:
    """The embedding's norm stands before the first attention."""
    norms = 1 if index == 0 else 2
    return decoder.layer(sizes, index)._replace(extras=tuple(_modernbert_norm(sizes) * norms))


def _modernbert_head(sizes: Sizes) -> list[Tensor]:
    tensors = _modernbert_norm(sizes)
    if sizes.family.task == "embedding":
        return tensors
    tensors += _dense(sizes, bias=sizes.options.flag("classifier_bias")) + _modernbert_norm(sizes)
    if sizes.family.task != "language":
        return tensors + _classifier(sizes)
    if sizes.options.flag("decoder_bias"):
        tensors += _logits_bias(sizes)
    return tensors


def _t5_head(sizes: Sizes) -> list[Tensor]:
    task = sizes.family.task
    if task == "token_classification":
        raise UnusableError("task", "cannot be token_classification in this family, which then has no decoder")
    norms = decoder.head(sizes._replace(family=sizes.family._replace(task="embedding")))
    if task in ("language", "embedding"):
        return norms
    return norms + _distilbert_head(sizes)


def _t5_layers(file: Options) -> object:
    return file.get("num_layers" if file.get("num_decoder_layers") is None else "num_decoder_layers")


def _t5_is_tied(file: Options) -> bool:
    """transformers 5 saves every T5 as tied. That the checkpoint is not shows only in its unscaled outputs."""
    return file.get("scale_decoder_outputs") is not False and file.get("tie_word_embeddings") is not False


_ENCODER = CLASSIC._replace(
    head=_bert_head, tied=True, positions="learned", embedding_norm=True, final_norm=False, generates=False
)
_BERT = _ENCODER.reading(NO_CROSS_ATTENTION.plus(Keys(refused={"position_embedding_type": "absolute"})))
# Its positions start after the padding token's, so two rows are never used.
_ROBERTA = _BERT.reading(Keys(derived={"sequence_length": lambda file: file.whole("max_position_embeddings", 3) - 2}))

FAMILIES = {
    "bert": _BERT._replace(task="embedding"),
    "camembert": _ROBERTA,
    "data2vec-text": _ROBERTA,
    "distilbert": _ENCODER._replace(head=_distilbert_head).reading(Keys(names={"mlp_size": "hidden_dim"})),
    "modernbert": LLAMA._replace(
        layer=_modernbert_layer,
        embeddings=lambda sizes: decoder.embeddings(sizes) + _modernbert_norm(sizes),
        head=_modernbert_head,
        tied=True,
        norm="layer without bias",
        generates=False,
    ).reading(Keys("norm_bias classifier_bias decoder_bias").plus(NO_HEAD_DIM)),
    "roberta": _ROBERTA,
    "t5": LLAMA._replace(
        head=_t5_head,
        gated=False,
        tied=True,
        positions="relative",
        sections=("encoder",),
        kept_by_activation=1,
        kept_by_gated_activation=5,
        keeps_scores=True,
    ).reading(
        Keys(
            names={"mlp_size": "d_ff"},
            derived={
                "layers": _t5_layers,
                "mlp_gated": lambda file: str(file.get("feed_forward_proj")).startswith("gated-"),
                "tie_embeddings": _t5_is_tied,
            },
        )
    ),
    "xlm-roberta": _ROBERTA,
}
