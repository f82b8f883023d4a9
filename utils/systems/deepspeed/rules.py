"""The rules of DeepSpeedConfig and of the engine's first checks. "auto" is a trainer's to fill, and breaks none."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import Problem
from ...rules.checks import broken, multiple_of
from ...rules.rule import Rulebook, UnknownError, Value, from_source
from ...rules.vocabulary import custom, excludes, ignored, needs, refused, requires
from ..tables.common_rules import large_rate, product
from ..tables.view import View

_CONFIG = "deepspeed/runtime/config.py: DeepSpeedConfig"
_ZERO_CONFIG = "deepspeed/runtime/zero/config.py: DeepSpeedZeroConfig"
_ENGINE = "deepspeed/runtime/engine.py: DeepSpeedEngine"
_ZERO = "zero_optimization"
_BATCH = ["train_batch_size", "train_micro_batch_size_per_gpu", "gradient_accumulation_steps"]
_SHARING = ("sequence_parallel_size", "tensor_parallel.autotp_size")  # Their devices work on the same samples.
_STAGE_3_ONLY = (
    "offload_param.nvme_path prefetch_bucket_size param_persistence_threshold max_live_parameters max_reuse_distance "
    "zero_hpz_partition_size zero_quantized_weights zero_quantized_gradients"
)
_SUM = "gradient_allreduce_op == 'sum'"
_REFLOW = f"given({_ZERO}.reflow)"
_OFFLOADS = f"{_ZERO}.offload_optimizer.device in ('cpu', 'nvme')"
_LOW_PRECISION = (
    "fp16.fp16_master_weights_and_grads == True or bf16.bf16_master_weights_and_grads == True "
    "or bf16.bf16_optimizer_states == True"
)
# Old keys that the new one must not be set beside.
_REPLACED = {
    "cpu_offload": "offload_optimizer",
    "cpu_offload_param": "offload_param",
    "stage3_gather_fp16_weights_on_model_save": "gather_16bit_weights_on_model_save",
}


def _stage(view: View) -> Value:
    whole = view.own(_ZERO)
    return whole._replace(value=int(whole.value)) if isinstance(whole.value, bool) else view.own(f"{_ZERO}.stage")


def _numbers(view: View) -> list[Value | None]:
    return [value if type(value.value) is int else None for value in map(view.own, _BATCH)]


def _devices(view: View) -> Value:
    """The three batch sizes decide the replicas. A pipeline's stages are in the program, and unknown here."""
    whole, micro, accumulation = _numbers(view)
    if view.context.devices or not (whole and micro and accumulation) or view["pipeline"]:
        return view.given_devices()
    replicas = whole.value // (micro.value * accumulation.value)
    return Value(replicas * product(view, *_SHARING), description="the devices that the batch sizes imply")


def _global_batch(view: View) -> Value:
    whole, micro, _ = _numbers(view)
    if whole:
        return whole
    if micro is None or view[_BATCH[2]] == "auto":
        raise UnknownError("the batch", 'the batch is "auto", for the trainer to fill')
    return Value(product(view, *_BATCH[1:]) * max(view["devices"] // product(view, *_SHARING), 1))


def _batch_adds_up(view: View) -> Iterator[Problem]:
    whole, *parts = _numbers(view)
    factors = [part for part in parts if part]
    if whole is None:
        return
    if factors and (problems := list(multiple_of(whole, *factors))):
        yield from problems
    elif not view["pipeline"] and (view.context.devices or len(factors) < 2):
        devices, sharing = view.given_devices(), product(view, *_SHARING)
        if sharing > 1:
            devices = Value(max(devices.value // sharing, 1), description=f"{devices} / {sharing}")
        if len(factors) < 2:
            yield from multiple_of(whole, *factors, devices)
        elif whole.value != factors[0].value * factors[1].value * devices.value:
            yield broken(f"{whole} must equal {factors[0]} x {factors[1]} x {devices}", whole, *factors)


def _peak_is_the_rate(view: View) -> Iterator[Problem]:
    kind, rate, peak = view.own("scheduler.type"), view.own("optimizer.params.lr"), "scheduler.params.warmup_max_lr"
    group = view.system.table().groups.get(f"ParamsOf{kind.value}")
    if group is None or "warmup_max_lr" not in group.rows or type(rate.value) is not float or view.is_given(peak):
        return
    form = group.form_in("warmup_max_lr", view.system.levels.release(group.table).label)
    if form and form.default not in (None, rate.value):
        yield broken(f"{rate} is ignored: {kind} rises to {form.default} unless {peak} is set", rate, kind)


_RULES = [
    *from_source(
        f"{_CONFIG}._set_batch_related_parameters",
        {
            "needs-batch-size": requires(
                "train_batch_size or train_micro_batch_size_per_gpu",
                'write "auto" for a trainer to fill it',
                when="not elasticity and not autotuning",
                level="warning",
                runs_always=True,
            )
        },
    ),
    *from_source(
        f"{_CONFIG}._batch_assertion",
        {
            "batch-sizes-agree": custom(
                "batch-not-divided",
                "The batch is the micro-batch x the accumulation x the replicas.",
                _batch_adds_up,
                _BATCH[0],
            )
        },
    ),
    *from_source(
        f"{_CONFIG}._initialize_params",
        {"fp16-excludes-bf16": excludes("fp16.enabled == True", "bf16.enabled == True or bfloat16.enabled == True")},
    ),
    *from_source(
        "deepspeed/runtime/precision_config.py: DeepSpeedFP16Config._validate_dynamic_loss_scale_params",
        {
            "dynamic-loss-scale-is-positive": needs(
                "fp16.enabled == True and fp16.loss_scale == 0",
                "fp16.loss_scale_window > 0 and fp16.min_loss_scale > 0",
            )
        },
    ),
    *from_source(
        f"{_CONFIG}._do_error_check",
        {
            "low-precision-states-need-zero": needs(_LOW_PRECISION, "stage > 0"),
            "fp16-master-weights-need-zero-2": needs(
                "fp16.fp16_master_weights_and_grads == True", "stage == 2", releases="deepspeed ..0.17"
            ),
            "bf16-states-need-bf16-master-weights": needs(
                "bf16.bf16_optimizer_states == True", "bf16.bf16_master_weights_and_grads"
            ),
            "sum-allreduce-conflicts": excludes(_SUM, f"stage == 3 or given({_ZERO}.zenflow) or compile.deepcompile"),
            "reflow-needs-16-bit": needs(_REFLOW, "fp16.enabled or bf16.enabled"),
        },
    ),
    *from_source(
        f"{_ZERO_CONFIG}.compute_grad_norm_valid",
        {"skipping-grad-norm-needs-zero-1-or-2": needs(f"{_ZERO}.compute_grad_norm == False", "stage in (1, 2)")},
    ),
    *from_source(
        f"{_ZERO_CONFIG}.offload_ratio_check",
        {"partial-offload-needs-zero-3": needs(f"{_ZERO}.offload_optimizer.ratio < 1", "stage == 3")},
    ),
    *from_source(
        "deepspeed/runtime/config_utils.py: DeepSpeedConfigModel._process_deprecated_field",
        {
            **{
                f"{new.replace('_', '-')}-set-twice": excludes(f"given({_ZERO}.{old})", f"given({_ZERO}.{new})")
                for old, new in _REPLACED.items()
            }
        },
    ),
    *from_source(
        f"{_ZERO_CONFIG}.reflow_compat_check",
        {
            "reflow-needs-zero-3-and-offload": needs(
                _REFLOW, f"stage == 3 and {_OFFLOADS} and {_ZERO}.offload_optimizer.ratio == 1"
            ),
            # DeepSpeedConfig._do_error_check refuses those of these keys that are outside zero_optimization.
            "reflow-conflicts": excludes(
                _REFLOW,
                f"given({_ZERO}.zenflow) or {_ZERO}.offload_optimizer.super_offload or compile.deepcompile "
                f"or optimizer.type == 'muon' or torch_autocast.enabled or {_LOW_PRECISION}",
            ),
        },
    ),
    *from_source(
        f"{_ENGINE}._do_sanity_check",
        {
            "unmanaged-accumulation-conflicts": excludes(
                "managed_gradient_accumulation == False",
                f"compile.deepcompile or (stage < 2 and {_ZERO}.overlap_comm == True)",
            )
        },
    ),
    *from_source(
        "deepspeed/runtime/zero/stage3.py: DeepSpeedZeroOptimizer_Stage3._configure_tensor_swapping",
        {
            "optimizer-on-nvme-needs-path": needs(
                f"{_ZERO}.offload_optimizer.device == 'nvme' and stage == 3", f"{_ZERO}.offload_optimizer.nvme_path"
            )
        },
    ),
    *from_source(
        "deepspeed/runtime/zero/stage_1_and_2.py: DeepSpeedZeroOptimizer.__init__",
        {
            "optimizer-on-nvme-needs-zero-3": refused(
                f"{_ZERO}.offload_optimizer.device == 'nvme' and stage in (1, 2)",
                "below stage 3 the optimizer's state stays in the host's memory",
                "setting-ignored",
                level="warning",
            )
        },
    ),
    *from_source(
        "deepspeed/runtime/swap_tensor/partitioned_param_swapper.py: AsyncPartitionedParameterSwapper._configure_aio",
        {
            "params-on-nvme-need-path": needs(
                f"{_ZERO}.offload_param.device == 'nvme' and stage == 3", f"{_ZERO}.offload_param.nvme_path"
            )
        },
    ),
    *from_source(
        f"{_ENGINE}._configure_basic_optimizer",
        {
            "max-grad-norm-in-optimizer": refused(
                "given(optimizer.params.max_grad_norm)", "write gradient_clipping at the top level"
            )
        },
    ),
    *from_source(
        "deepspeed/runtime/pipe/engine.py: PipelineEngine.__init__",
        {
            "pipeline-excludes-zero-2-and-3": excludes(
                "pipeline.stages > 1", "stage > 1", "a pipeline runs with ZeRO 0 or 1"
            )
        },
    ),
    *from_source(
        f"{_ENGINE}._configure_zero_optimizer",
        {
            "param-offload-needs-zero-3": ignored(
                f"{_ZERO}.offload_param.device {_ZERO}.cpu_offload_param", when="stage < 3"
            ),
            "stage3-keys-need-zero-3": ignored(
                " ".join(f"{_ZERO}.{key}" for key in _STAGE_3_ONLY.split()), when="stage < 3"
            ),
            "optimizer-offload-needs-zero": ignored(
                f"{_ZERO}.offload_optimizer.device {_ZERO}.cpu_offload", when="stage == 0"
            ),
        },
    ),
    *from_source(
        "deepspeed/runtime/config.py: get_optimizer_params",
        {"optimizer-params-need-type": ignored("optimizer.params", unless="optimizer.type")},
    ),
    *from_source(
        "deepspeed/runtime/config.py: get_scheduler_params",
        {"scheduler-params-need-type": ignored("scheduler.params", unless="scheduler.type")},
    ),
    *from_source(
        "deepspeed/runtime/lr_schedules.py: WarmupDecayLR.__init__",
        {
            "warmup-peak-replaces-rate": custom(
                "setting-ignored",
                "A warm-up without a peak replaces the optimizer's rate.",
                _peak_is_the_rate,
                "scheduler",
                level="warning",
            )
        },
    ),
    *from_source(
        "runcard: a rate of 1 or more is nearly always a slip", {"large-rate": large_rate("optimizer.params.lr")}
    ),
]
RULEBOOK = Rulebook(
    _RULES,
    {"stage": _stage, "devices": _devices, "global_batch_size": _global_batch},
)
