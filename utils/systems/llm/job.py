"""An llm config as planning sees it."""

from __future__ import annotations

from ...models.adapters import Adapters
from ...models.shape import Shape
from ...planning.job import Job, Layout, Serving
from ...planning.training import CHUNKED_LOSS, FUSED_LOSS, PLAIN_LOSS, Offload, Optimizer, State, Training
from ..model import Precision
from ..model_shape import planned_shape
from . import config as keys

_OPTIMIZERS: dict[str, Optimizer] = {"adamw": "adam", "adam": "adam", "sgd": "sgd", "muon": "muon"}
_LOSSES = {"plain": PLAIN_LOSS, "chunked": CHUNKED_LOSS, "fused": FUSED_LOSS}
_MOMENT_BYTES = {"float32": 4, "bfloat16": 2, "int8": 1}


def job_of(config: keys.LLMConfig) -> Job:
    run, model, given = config.execution, config.model, config.training
    layout = Layout(*(getattr(run, f"{axis}_parallel") for axis in Layout._fields))
    job = Job(
        _shape(config),
        layout,
        axes_of(config),
        micro_batch=run.micro_batch_size,
        sequence=model.sequence_length,
        bytes=4 if model.precision is Precision.float32 else 2,
        attention_tensor=run.attention_tensor_parallel,
        expert_tensor=run.expert_tensor_parallel,
        first_stage=run.first_stage_layers,
        last_stage=run.last_stage_layers,
        virtual_stages=run.virtual_stages,
    )
    if given is None:
        return job._replace(serving=_serving(config.serving))
    splits = keys.splits_sequence(run.sequence_parallel, layout.tensor, trains_experts=bool(model.experts))
    micro_batches = (given.global_batch_size or 0) // (run.micro_batch_size * layout.data)
    training = _training(given, model.family)._replace(splits_sequence=splits)
    return job._replace(training=training, micro_batches=max(micro_batches, 1))


def axes_of(config: keys.LLMConfig) -> tuple[str, ...]:
    if config.model.experts:
        return Layout._fields
    return ("data", "tensor", "pipeline", "context")


def _shape(config: keys.LLMConfig) -> Shape:
    """A checkpoint that is quantised already stays as it is. QLoRA's 4 bits have their scales quantised too."""
    shape = planned_shape(config.model)
    lora = config.training.lora if config.training else None
    if lora is None or lora.base_bits is None or config.model.quantization:
        return shape
    from ...models.quantization.methods import with_bitsandbytes

    return with_bitsandbytes(shape, lora.base_bits, quantizes_scales=True)


def _serving(given: keys.Serving | None) -> Serving:
    if given is None:
        return Serving()
    cache_bytes = 1 if given.cache_precision == "fp8" else None
    return Serving(cache_bytes, given.prefill_tokens, given.memory_share)


def _training(given: keys.Training, family: str) -> Training:
    offloaded = given.offload or ()
    return Training(
        optimizer=_OPTIMIZERS[given.optimizer.name],
        zero_stage=given.zero_stage,
        recomputes=given.recomputation == "full",
        is_selective=given.recomputation == "selective",
        state=_state(given),
        loss=_LOSSES[given.loss or "plain"],
        offload=Offload("optimizer" in offloaded, "weights" in offloaded, "activations" in offloaded),
        fuses_norms=bool(given.fused_kernels),
        fuses_gates=bool(given.fused_kernels),
        fp8=bool(given.fp8),
        adapters=Adapters(given.lora.rank, given.lora.targets, model_type=family) if given.lora else None,
        adapter_bytes=2 if given.optimizer.state_precision == "bfloat16" else 4,
        has_reference=bool(given.reference_model),
    )


def _state(given: keys.Training) -> State:
    optimizer, state = given.optimizer, State()
    if optimizer.state_precision:
        state = state._replace(moment=_MOMENT_BYTES[optimizer.state_precision])
    has_masters = optimizer.master_weights
    if has_masters is None:
        has_masters = optimizer.state_precision in (None, "float32")
    if not has_masters:
        state = state._replace(master=0)
    if given.float32_gradients:
        state = state._replace(gradient=0, accumulator=4)
    return state
