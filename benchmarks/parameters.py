"""Compare parameter counts with transformers, on random models of every family that it has. Needs torch."""

import json
import random
import tempfile
import warnings
from pathlib import Path

import torch
import transformers

from runcard import load
from runcard.models.families import FAMILIES
from runcard.systems.llm import LLMConfig

MODELS_PER_FAMILY = 40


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
    return config | {key: value for key, value in optional.items() if draw.random() < 0.5}


def main() -> None:
    transformers.logging.set_verbosity_error()
    warnings.simplefilter("ignore")
    draw = random.Random(0)
    builders = {"bert": transformers.AutoModel, "t5": transformers.AutoModelForSeq2SeqLM}
    right = total = 0
    with tempfile.TemporaryDirectory() as folder:
        for family in (family for family in FAMILIES if family != "minicpm" for _ in range(MODELS_PER_FAMILY)):
            config = random_config(family, draw)
            Path(folder, "config.json").write_text(json.dumps(config))
            with torch.device("meta"):
                model = builders.get(family, transformers.AutoModelForCausalLM).from_config(
                    transformers.AutoConfig.from_pretrained(folder)
                )
            theirs, ours = sum(p.numel() for p in model.parameters()), load(LLMConfig, folder).parameters
            total, right = total + 1, right + (ours == theirs)
            if ours != theirs:
                print(f"{ours} != {theirs}: {config}")
    print(f"{right} of {total} counts equal those of transformers {transformers.__version__}")


if __name__ == "__main__":
    main()
