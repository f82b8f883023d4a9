"""An estimate of the tensors that a forward pass keeps for the backward pass, in bytes on one device.

It follows transformers' implementation of each family, without dropout, which is what benchmarks/memory.py measures.
Fused kernels keep less.
"""

from __future__ import annotations

from ..models.parameters import stage_layers
from .job import Job

_FLOAT32 = 4


class _Token:
    """What is kept for one token."""

    def __init__(self, job: Job) -> None:
        self.job, self.shape, self.family = job, job.shape, job.shape.family
        self.tensor = job.layout.tensor
        self.heads = job.shape.heads / (job.attention_tensor or self.tensor)
        self.kv_heads = max(job.shape.kv_heads / (job.attention_tensor or self.tensor), 1)
        self.stream = job.shape.hidden / (self.tensor if job.training and job.training.splits_sequence else 1)

    def norm(self, width: float) -> float:
        """Its output and its input; for an RMS norm, the input in 32 bits and its normalised form."""
        return width * (2 * self.job.bytes + _FLOAT32 * (self.family.norm == "rms"))

    def attention(self, keys: int, *, projects_keys: bool = True) -> float:
        shape, size = self.shape, self.job.bytes
        if latent := shape.latent:
            kept = 2 * self.heads * (shape.head_dim + latent.rotary_dim + latent.value_dim) * size
            kept += self.norm(latent.kv_rank + (latent.query_rank or 0))
        else:
            kept = 2 * (self.heads + self.kv_heads * projects_keys) * shape.head_dim * size
            kept += self.family.kept_copies * self.heads * shape.head_dim * size
        if self.family.head_norms:
            kept += (self.heads + self.kv_heads) * shape.head_dim * (_FLOAT32 + size)
        if self.family.keeps_scores:  # The softmax runs in 32 bits, and its result is cast back.
            kept += self.heads * keys * (_FLOAT32 + size * (size != _FLOAT32))
        return kept

    def mlp(self, width: int) -> float:
        kept = self.family.kept_by_activation
        if (
            self.family.gated
        ):  # A gate keeps its other factor and the product. T5's gated form has GELU in steps, not ReLU.
            kept = 2 + (5 if kept == 1 else kept)
        return width / self.tensor * self.job.bytes * kept

    def mixture(self) -> float:
        if not (experts := self.shape.experts):
            return 0
        routed = experts.active * (self.mlp(experts.size) + 3 * self.stream * self.job.bytes)
        return routed + self.mlp(experts.shared_size) + experts.number * _FLOAT32

    def layer(self, keys: int, *, sparse: bool = False) -> float:
        feed_forward = self.mixture() if sparse else self.mlp(self.shape.mlp)
        norms = self.family.norms * self.norm(self.stream)
        if self.family.norms == 4:  # Gemma's work in 32 bits throughout, and the two after a block feed no matrix.
            norms = self.stream * (4 * 2 * _FLOAT32 + 2 * self.job.bytes)
        return norms + self.attention(keys) + feed_forward


def activations(job: Job, stage: int) -> int:
    shape, layout, token = job.shape, job.layout, _Token(job)
    sources = job.encoder_sequence or job.sequence
    tokens, source_tokens = (job.micro_batch * length / layout.context for length in (job.sequence, sources))
    start, stop = stage_layers(shape.layers, stage, layout.pipeline)
    encoder_start, encoder_stop = stage_layers(shape.encoder_layers, stage, layout.pipeline)
    sparse = shape.experts.among(start, stop) if shape.experts else 0
    crossing = 0.0
    if shape.encoder_layers:
        crossing = tokens * (token.norm(token.stream) + token.attention(sources, projects_keys=False))
        crossing += source_tokens * 2 * token.kv_heads * shape.head_dim * job.bytes
    # How many layers of each kind the stage has, what one keeps, and how many tokens enter it.
    kinds = [
        (stop - start - sparse, tokens * token.layer(job.sequence) + crossing, tokens),
        (sparse, tokens * token.layer(job.sequence, sparse=True) + crossing, tokens),
        (encoder_stop - encoder_start, source_tokens * token.layer(sources), source_tokens),
    ]
    largest = max((kept for number, kept, _ in kinds if number), default=0)
    has_logits = stage == layout.pipeline - 1 and shape.family.head != "pooler"
    logits = has_logits * shape.vocab / layout.tensor * _FLOAT32
    if not job.training:  # One layer at a time, and logits for the last token only.
        return round(largest + job.micro_batch * logits)
    if job.training.recomputes:
        layers = sum(number * entering * token.stream * job.bytes for number, _, entering in kinds)
    else:
        layers = sum(number * kept for number, kept, _ in kinds)
    head = tokens * (logits + token.norm(token.stream)) * (stage == layout.pipeline - 1)
    return round((layers + head) * in_flight(job, stage) + largest * job.training.recomputes)


def in_flight(job: Job, stage: int) -> int:
    """How many micro-batches have passed forward through a stage and not yet backward."""
    if job.training and not job.training.alternates:
        return job.micro_batches
    return min(job.layout.pipeline - stage, job.micro_batches)
