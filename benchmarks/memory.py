"""Compare `plan` with real PyTorch on the CPU: one training step of a small transformers model of each family.

In 16 bits the optimizer works on a 32-bit copy of the weights. Activations are the storages that autograd saves.
"""

import json
import tempfile
from pathlib import Path

import torch
import transformers

from runcard import load
from runcard.planning.memory import fullest_device
from runcard.systems.llm import LLMConfig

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


def size(tensors) -> int:
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors)


def measured(folder: str, family: str, dtype: torch.dtype) -> dict[str, int]:
    builders = {"bert": transformers.AutoModel, "t5": transformers.AutoModelForSeq2SeqLM}
    config = transformers.AutoConfig.from_pretrained(folder)
    model = builders.get(family, transformers.AutoModelForCausalLM).from_config(config, dtype=dtype).train()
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
    return {
        "weights": size(weights),
        "gradients": size(weight.grad for weight in weights),
        "optimizer": size(value for state in adam.state.values() for value in state.values())
        + size(masters) * (masters is not weights),
        "activations": sum(saved.values()),
    }


def main() -> None:
    transformers.logging.set_verbosity_error()
    torch.manual_seed(0)
    print(f"torch {torch.__version__}, transformers {transformers.__version__}. The plan's error:")
    print(f"{'':<22}{'weights':>12}{'gradients':>12}{'optimizer':>12}{'activations':>12}")
    for family, sizes in MODELS.items():
        for precision in ("float32", "bfloat16"):
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "config.json").write_text(
                    json.dumps({"model_type": family, **SIZES, **NO_DROPOUT, **sizes})
                )
                real = measured(folder, family, getattr(torch, precision))
                overrides = {"model.precision": precision, "model.sequence_length": SEQUENCE, "training": {}}
                config = load(LLMConfig, folder, overrides={**overrides, "execution.micro_batch_size": BATCH})
            planned = fullest_device(config._job())[1]._asdict()
            print(f"{family:<12}{precision:<10}" + "".join(f"{planned[key] / real[key] - 1:>+12.2%}" for key in real))


if __name__ == "__main__":
    main()
