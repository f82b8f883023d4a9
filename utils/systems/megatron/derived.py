"""What Megatron works out from its flags before its checks read it."""

from __future__ import annotations

from collections.abc import Callable

from ...rules.rule import DoubtfulError, UnknownError, Value
from ...rules.vocabulary import bare
from ..tables.common_rules import product
from ..tables.view import DEVICES, View
from . import patterns

TENSOR, PIPELINE, CONTEXT = "tensor_model_parallel_size", "pipeline_model_parallel_size", "context_parallel_size"
GROUPED_GEMM = "grouped_gemm and not no_moe_grouped_gemm"  # The condition that grouped GEMM is on.
_COUNTED_AS_LAYERS = ("account_for_embedding_in_pipeline_split", "account_for_loss_in_pipeline_split")


def described(view: View, *values: Value) -> str:
    """A product of keys, for the description of a value that is derived from several."""
    return " x ".join(f"{value.key} ({value.value}, {view.origin_of(value)})" for value in values)


def _hybrid(view: View) -> Value:
    return view.first("hybrid_layer_pattern", "hybrid_override_pattern")


def _layers(view: View) -> Value:
    if pattern := view["hybrid"]:
        return Value(len("".join(patterns.stages_of_hybrid(pattern))), description="the layers of the hybrid pattern")
    return view.first("num_layers", "encoder_num_layers")


def _pipeline_layers(view: View) -> Value:
    layers, more = view.value("layers"), [key for key in _COUNTED_AS_LAYERS if view[key]]
    if not more or layers.value is None:
        return layers
    what = " and the ".join(key.split("_")[2] for key in more)
    return Value(layers.value + len(more), description=f"{described(view, layers)} with the {what}")


def layout_stages(view: View) -> list[str] | None:
    """Those that a layout or a hybrid pattern spells out."""
    if view["hybrid"]:
        stages = patterns.stages_of_hybrid(view["hybrid"])
        return stages if len(stages) > 1 else None
    if not view["pipeline_model_parallel_layout"]:
        return None
    found = patterns.stages_of_layout(view["pipeline_model_parallel_layout"])
    if found is None:
        raise DoubtfulError("pipeline_model_parallel_layout")
    return found


def _virtual_stages(view: View) -> Value:
    each = view.own("num_layers_per_virtual_pipeline_stage")
    if stages := layout_stages(view):
        return Value(max(len(stages) // view[PIPELINE], 1), description="the virtual stages of the layout")
    if each.value and view["layers"] and not view["num_virtual_stages_per_pipeline_rank"]:
        number = max(view["pipeline_layers"] // view[PIPELINE] // each.value, 1)
        return Value(number, description=f"the virtual stages ({number}) of {described(view, each)}")
    number = view.own("num_virtual_stages_per_pipeline_rank")
    return number._replace(value=number.value or 1)


def _weight_shards(view: View) -> Value:
    """Weights may be split over more devices than a layer's work is."""
    shards = view.own("tensor_parallel_num_weight_shards")
    return shards if shards.value else view.own(TENSOR)


def _copy(view: View) -> Value:
    sizes = [view.value("weight_shards"), view.own(PIPELINE), view.own(CONTEXT)]
    shown = [size for size in sizes if size.value > 1]
    return Value(product(view, "weight_shards", PIPELINE, CONTEXT), description=described(view, *shown or sizes[:1]))


def _replicas(view: View) -> Value:
    """The devices that have samples of their own."""
    devices, sharing = view.value(DEVICES), product(view, TENSOR, PIPELINE, CONTEXT)
    if view["tensor_parallel_num_sequence_shards"]:
        sharing *= max(view["tensor_parallel_num_sequence_shards"] // view[TENSOR], 1)
    if devices.value % sharing:
        raise DoubtfulError(DEVICES)
    number = devices.value // sharing
    return Value(number, description=f"the replicas ({number}) of {devices}")


def _global_batch(view: View) -> Value:
    if view["global_batch_size_flag"] or view["step_batch_size_schedule"]:
        if view["global_batch_size_flag"] is None:
            raise UnknownError("the batch", "the batch changes with --step-batch-size-schedule")
        return view.value("global_batch_size_flag")
    if view["micro_batch_size"] is None:
        raise UnknownError("the batch", "no batch is set")
    return Value(view["micro_batch_size"] * view["replicas"], description="the global batch")


def _either(switch: str, value: str, key: str) -> Callable[[View], Value]:
    """An older switch that stands for one value of a newer key."""

    def derive(view: View) -> Value:
        return view.own(switch)._replace(value=value) if view[switch] else view.own(key)

    return derive


def _graphs(view: View) -> Value:
    if view["external_cuda_graph"]:
        return view.own("external_cuda_graph")._replace(value="transformer_engine")
    graphs = _either("enable_cuda_graph", "local", "cuda_graph_impl")(view)
    if graphs.value == "local" and "full_iteration" in (view["graph_modules"] or ()):
        return view.value("graph_modules")._replace(value="full_iteration")  # This is the older way to ask for it.
    return graphs


def _grouped_gemm(view: View) -> Value:
    """From 0.21, grouped GEMM is on without its flag. Rules ask about `--no-moe-grouped-gemm` themselves."""
    if view["since_0_21"]:
        return bare(True)
    return view.own("moe_grouped_gemm")


def _sample_length(view: View) -> Value:
    """Supervised fine-tuning may keep each sample shorter than the sequence that it is packed into."""
    if view["sft"] and view["max_seq_length_per_sample"] is not None:
        return view.own("max_seq_length_per_sample")
    return view.value("sequence")


def _since(release: str) -> Callable[[View], Value]:
    """Return a guard for a part of a rule that older releases lack."""
    return lambda view: bare(view.is_release("megatron", f"{release}.."))


def _mlp(view: View) -> Value:
    given, hidden = view.own("ffn_hidden_size"), view["hidden_size"]
    if given.value or hidden is None:
        return given
    width = int(4 * hidden * 2 / 3 / 64) * 64 if view["swiglu"] else 4 * hidden
    return Value(width, description=f"the feed-forward width that Megatron derives ({width})")


def _packing(view: View) -> Value:
    for switch, scheduler in (
        ("dynamic_context_parallel", "default_dynamic_cp"),
        ("use_varlen_dataset", "dp_balanced"),
    ):
        if view[switch] and not view["sequence_packing_scheduler"] and not view["varlen_sbhd_validation"]:
            return view.own(switch)._replace(value=scheduler)
    return view.own("sequence_packing_scheduler")


def _first_on(*keys: str) -> Callable[[View], Value]:
    return lambda view: next((value for value in map(view.own, keys) if value.value), view.own(keys[0]))


DERIVED: dict[str, Callable[[View], Value]] = {
    "hybrid": _hybrid,
    "layers": _layers,
    "pipeline_layers": _pipeline_layers,
    "virtual_stages": _virtual_stages,
    "weight_shards": _weight_shards,
    "devices_of_a_copy": _copy,
    "replicas": _replicas,
    "global_batch_size_flag": lambda view: view.own("global_batch_size"),
    "global_batch_size": _global_batch,
    "sequence": lambda view: view.first("seq_length", "encoder_seq_length"),
    "kv_heads": lambda view: view.own("num_query_groups" if view["group_query_attention"] else "num_attention_heads"),
    "mlp": _mlp,
    "expert_tensor": lambda view: view.own(
        "expert_tensor_parallel_size" if view["expert_tensor_parallel_size"] else TENSOR
    ),
    "positions": _either("use_rotary_position_embeddings", "rope", "position_embedding_type"),
    "recomputation": _either("recompute_activations", "selective", "recompute_granularity"),
    "graphs": _graphs,
    "graph_modules": lambda view: view.first("cuda_graph_modules", "cuda_graph_scope"),
    "packing": _packing,
    "fsdp": _first_on("use_torch_fsdp2", "use_megatron_fsdp"),
    "is_gated": _first_on("swiglu", "quick_geglu"),
    "groups_tensors": _first_on("moe_use_grouped_tensor", "use_transformer_engine_op_fuser"),
    "grouped_gemm": _grouped_gemm,
    "sample_length": _sample_length,
    "since_0_19": _since("0.19"),
    "since_0_20": _since("0.20"),
    "since_0_21": _since("0.21"),
}
