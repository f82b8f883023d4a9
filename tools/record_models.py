"""Record what transformers and PyTorch give for small models of each family, in tests/fixtures/models.json.

It needs torch and transformers 4.57. No figure in the file comes from runcard.
"""

import json
import random
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
import transformers

ROOT = Path(__file__).resolve().parents[1]
COUNTS_PER_FAMILY = 6
BATCH, SEQUENCE = 2, 256
SIZES = {"hidden_size": 256, "num_hidden_layers": 4, "num_attention_heads": 8, "vocab_size": 2000, "pad_token_id": 0}
NO_DROPOUT = dict.fromkeys(["attn_pdrop", "embd_pdrop", "resid_pdrop", "dropout_rate", "hidden_dropout_prob"], 0.0)
NO_DROPOUT["attention_probs_dropout_prob"] = 0.0
GATED = {"intermediate_size": 704, "num_key_value_heads": 2}
EXPERTS = {**GATED, "num_experts_per_tok": 2, "num_experts": 4, "moe_intermediate_size": 192}
LATENT = {**EXPERTS, "num_key_value_heads": 8, "n_routed_experts": 4, "n_shared_experts": 1, "first_k_dense_replace": 1}
LATENT |= {"kv_lora_rank": 64, "q_lora_rank": 96, "qk_nope_head_dim": 32, "qk_rope_head_dim": 16, "v_head_dim": 32}
MODELS = {
    "llama": GATED,
    "mistral": GATED,
    "qwen2": GATED,
    "qwen3": {**GATED, "head_dim": 64},
    "gemma2": {**GATED, "head_dim": 32},
    "phi3": GATED,
    "gpt_neox": {"intermediate_size": 1024},
    "gpt2": {},
    "gptj": {"rotary_dim": 16},
    "bloom": {},
    "bert": {"intermediate_size": 1024},
    "t5": {"d_ff": 1024, "d_kv": 32, "num_decoder_layers": 4, "decoder_start_token_id": 0},
    "mixtral": {**EXPERTS, "num_local_experts": 4},
    "qwen2_moe": {**EXPERTS, "shared_expert_intermediate_size": 384},
    "qwen3_moe": EXPERTS,
    "deepseek_v3": {**LATENT, "n_group": 1, "topk_group": 1},
}


def built(config: dict[str, Any], **options: Any) -> Any:
    builders = {"bert": transformers.AutoModel, "t5": transformers.AutoModelForSeq2SeqLM}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        read = transformers.AutoConfig.from_pretrained(folder)
    return builders.get(config["model_type"], transformers.AutoModelForCausalLM).from_config(read, **options)


def size(tensors: Iterable[torch.Tensor]) -> int:
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors)


def training_step(config: dict[str, Any], dtype: torch.dtype) -> dict[str, int]:
    """Bytes of one step. In 16 bits the optimizer works on a 32-bit copy. Activations are what autograd saves."""
    family, model = config["model_type"], built(config, dtype=dtype).train()
    weights = list(model.parameters())
    saved = {}

    def keep(tensor: torch.Tensor) -> torch.Tensor:
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    tokens = torch.randint(1, SIZES["vocab_size"], (BATCH, SEQUENCE))
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        loss = model(tokens).pooler_output.sum() if family == "bert" else model(tokens, labels=tokens).loss
    loss.backward()
    masters = weights if dtype == torch.float32 else [weight.detach().float() for weight in weights]
    for master, weight in zip(masters, weights, strict=True):
        master.grad = weight.grad.float()
    adam = torch.optim.AdamW(masters)
    adam.step()
    for weight in weights:
        saved.pop(weight.untyped_storage().data_ptr(), None)
    state = [value for entry in adam.state.values() for value in entry.values()]
    if masters is not weights:
        state += masters
    return {
        "weights": size(weights),
        "gradients": size(weight.grad for weight in weights),
        "optimizer": size(state),
        "activations": sum(saved.values()),
    }


def cache_bytes(config: dict[str, Any]) -> int | None:
    """The KV cache after a forward pass in bfloat16.

    BERT has none. transformers keeps DeepSeek's expanded, which no server does.
    """
    if config["model_type"] in ("bert", "deepseek_v3"):
        return None
    model = built(config, dtype=torch.bfloat16).eval()
    tokens = torch.randint(1, SIZES["vocab_size"], (BATCH, SEQUENCE))
    inputs = {"decoder_input_ids": tokens} if config["model_type"] == "t5" else {}
    cache = model(tokens, use_cache=True, **inputs).past_key_values
    return size(tensor for layer in cache for tensor in layer)


def random_config(family: str, draw: random.Random) -> dict[str, object]:
    """Every key that any family reads. Each optional one is left out half of the time, to test the defaults."""
    heads, pick = draw.choice([32, 64, 96]), draw.choice
    hidden, layers = heads * pick([4, 8]), draw.randint(1, 6)
    names = {"gpt2": "n_embd n_head n_layer", "gptj": "n_embd n_head n_layer", "t5": "d_model num_heads num_layers"}
    names["bloom"] = pick(["hidden_size n_head n_layer", "n_embed num_attention_heads n_layer"])
    keys = names.get(family, "hidden_size num_attention_heads num_hidden_layers").split()
    config = {"model_type": family, "pad_token_id": 0, **dict(zip(keys, (hidden, heads, layers), strict=True))}
    optional = {
        key: draw.randint(5, 90) for key in ("vocab_size", "intermediate_size", "n_inner", "d_ff", "d_kv", "v_head_dim")
    }
    optional |= {
        key: draw.randint(5, 90) for key in ("moe_intermediate_size", "shared_expert_intermediate_size", "kv_lora_rank")
    }
    optional |= {key: pick([True, False]) for key in ("tie_word_embeddings", "attention_bias", "mlp_bias", "qkv_bias")}
    optional |= {
        key: draw.randint(1, 3) for key in ("first_k_dense_replace", "decoder_sparse_step", "n_shared_experts")
    }
    optional |= {
        "num_key_value_heads": pick([1, 2, 8]),
        "q_lora_rank": pick([None, 24]),
        "mlp_only_layers": [pick([0, 1, 3])],
    }
    optional |= {
        "qk_nope_head_dim": 12,
        "qk_rope_head_dim": 6,
        "type_vocab_size": 3,
        "relative_attention_num_buckets": 12,
    }
    optional |= {"num_decoder_layers": 3, "feed_forward_proj": pick(["relu", "gated-gelu"])} if family == "t5" else {}
    optional |= {"head_dim": 10} if family not in ("t5", "gpt_neox", "qwen2_moe") and "deepseek" not in family else {}
    optional["n_positions" if family.startswith("gpt") else "max_position_embeddings"] = 77
    experts = {"mixtral": "num_local_experts", "qwen2_moe": "num_experts", "qwen3_moe": "num_experts"}
    config[experts.get(family, "n_routed_experts")] = pick([8, 16])
    if family == "deepseek_v2":  # Its default differs between releases of transformers.
        config["vocab_size"] = 32000
    return config | {key: value for key, value in optional.items() if draw.random() < 0.5}


def counts() -> list[dict[str, Any]]:
    draw = random.Random(1)
    rows = []
    for family in [*MODELS, "deepseek_v2"]:
        for _ in range(COUNTS_PER_FAMILY):
            config = random_config(family, draw)
            with torch.device("meta"):
                parameters = sum(weight.numel() for weight in built(config).parameters())
            rows.append({"parameters": parameters, "config": config})
    return rows


def memories() -> list[dict[str, Any]]:
    rows = []
    for family, sizes in MODELS.items():
        config = {"model_type": family, **SIZES, **NO_DROPOUT, **sizes}
        steps = {name: training_step(config, getattr(torch, name)) for name in ("float32", "bfloat16")}
        rows.append({**steps, "kv_cache": cache_bytes(config), "config": config})
    return rows


def main() -> None:
    transformers.logging.set_verbosity_error()
    torch.manual_seed(0)
    made_with = f"torch {torch.__version__}, transformers {transformers.__version__}"
    entries = [f'"made_with": "{made_with}"', f'"batch": {BATCH}', f'"sequence": {SEQUENCE}']
    for name, rows in (("counts", counts()), ("memory", memories())):
        lines = ",\n".join(json.dumps(row) for row in rows)  # One model on each line, for a readable diff.
        entries.append(f'"{name}": [\n{lines}\n]')
    (ROOT / "tests/fixtures/models.json").write_text("{\n" + ",\n".join(entries) + "\n}\n")


if __name__ == "__main__":
    main()
