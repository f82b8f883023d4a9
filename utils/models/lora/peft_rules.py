"""What peft 0.22 does for particular model types and tasks."""

from __future__ import annotations

# Mixtral is in its table too, but peft loses that default as it translates the former names below.
_DEFAULTS_BY_TYPES = {
    "gemma gemma2 gemma3_text gptj llama llama4 mistral opt qwen2 qwen3 stablelm": ("q_proj", "v_proj"),
    "bert roberta xlm-roberta": ("query", "value"),
    "bloom falcon gpt_neox": ("query_key_value",),
    "codegen": ("qkv_proj",),
    "gpt-sw3 gpt2 gpt_bigcode": ("c_attn",),
    "mpt": ("Wqkv",),
    "nemotron_h": ("q_proj", "k_proj", "v_proj", "o_proj"),
    "phi": ("q_proj", "v_proj", "fc1", "fc2"),
    "t5": ("q", "v"),
}
DEFAULT_TARGETS = {name: targets for types, targets in _DEFAULTS_BY_TYPES.items() for name in types.split()}
DEFAULT_PATTERNS = {"gemma4": r".*language_model\..*\.(q_proj|v_proj)"}

# Experts and routers were linear modules in transformers 4. For these types, peft takes their former names to mean the
# parameters that they have become. Each entry is the end of a parameter's name, with the ends of its former modules'.
FormerNames = dict[str, tuple[str, ...]]
_MIXTRAL: FormerNames = {"gate.weight": ("gate",), "gate_up_proj": ("w1", "w3"), "down_proj": ("w2",)}
_QWEN: FormerNames = {"gate.weight": ("gate",), "gate_up_proj": ("gate_proj", "up_proj"), "down_proj": ("down_proj",)}
_FORMER_BY_TYPES = {
    "minimax_m2 mixtral": _MIXTRAL,
    "afmoe cohere2_moe deepseek_v2 deepseek_v3 deepseek_v32 dots1 ernie4_5_moe exaone_moe flex_olmo glm4_moe "
    "glm4_moe_lite glm4v_moe glm_moe_dsa hunyuan_v1_moe mellum olmoe qwen2_moe qwen3_moe qwen3_next sarvam_mla "
    "solar_open": _QWEN,
}
FORMER_NAMES = {name: former for types, former in _FORMER_BY_TYPES.items() for name in types.split()}

# In these types, peft refuses an adapter on a module called out_proj.
MAMBA_TYPES = ("falcon_h1", "falcon_mamba", "mamba", "mamba2", "nemotron_h")

# A task's new head is trained whole.
_CLASSIFIERS = ("classifier", "score", "pre_classifier")
HEADS = {
    "sequence_classification": _CLASSIFIERS,
    "token_classification": _CLASSIFIERS,
    "question_answering": ("qa_outputs",),
}
