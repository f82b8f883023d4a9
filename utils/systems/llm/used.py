"""What is used in place of each null of an llm config, for the comments of a printed one."""

from __future__ import annotations

from typing import Any

from ...models.options import UnusableError
from ..model import Model
from ..model_shape import family_of, sizes_of
from .config import LLMConfig, splits_sequence

_OFF = {
    "model.experts": "none, so every layer is dense",
    "model.latent": "none, so attention is not compressed",
    "model.encoder": "none, so it is a decoder alone",
    "training": "none, so the job is inference",
    "training.optimizer.gradient_clipping": "no clipping",
    "training.lora.targets": "peft's choice for the family",
    "training.lora.base_bits": "as the weights are stored",
    "model.latent.query_rank": "not compressed",
    "serving.memory_share": "only what the micro-batch needs",
}


def used_values(config: LLMConfig) -> dict[str, object]:
    run, model = config.execution, config.model
    trains_experts = bool(config.training and model.experts)
    used: dict[str, object] = {
        **_OFF,
        **{f"model.{key}": value for key, value in _of_model(model).items()},
        "execution.attention_tensor_parallel": run.tensor_parallel,
        "execution.expert_tensor_parallel": run.tensor_parallel,
        "execution.sequence_parallel": splits_sequence(None, run.tensor_parallel, trains_experts=trains_experts),
        "training.global_batch_size": run.micro_batch_size * run.data_parallel,
        "serving.prefill_tokens": run.micro_batch_size * model.sequence_length,
    }
    ends = [layers for layers in (run.first_stage_layers, run.last_stage_layers) if layers is not None]
    each: object = f"all {model.layers}, since there is one stage"
    if run.pipeline_parallel > 1:
        each = (model.layers - sum(ends)) // max(run.pipeline_parallel - len(ends), 1)
    return used | {"execution.first_stage_layers": each, "execution.last_stage_layers": each}


def _of_model(model: Model) -> dict[str, Any]:
    """It is empty for a model whose blocks runcard does not know."""
    if family_of(model.family, model.options) is None:
        return {}
    try:
        sizes = sizes_of(model)
    except UnusableError:
        return {}
    family = sizes.family
    used: dict[str, Any] = {
        "mlp_size": sizes.mlp,
        "mlp_gated": family.gated,
        "mlp_bias": family.mlp_bias,
        "tie_embeddings": family.tied,
        "embedding.positions": sizes.positions or "none, since this family has no table of positions",
        "embedding.token_types": sizes.token_types,
        "encoder.layers": sizes.encoder_layers,
    }
    if model.attention.heads:
        used |= {"attention.kv_heads": sizes.kv_heads, "attention.head_dim": sizes.head_dim}
        used |= {"attention.rotary_dim": sizes.head_dim, "attention.bias": family.attention_bias}
    if sizes.experts:
        used |= {"experts.size": sizes.experts.size, "experts.shared_size": sizes.experts.size}
    return used
