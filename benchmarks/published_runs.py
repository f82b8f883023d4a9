"""Published GPU runs as jobs, by name. Each is described from its framework's code, and none is fitted."""

from real_models import shape_named

from runcard.models.adapters import ALL_LINEAR, Adapters
from runcard.planning.job import Job, Layout
from runcard.planning.training import Loss, Offload, State, Training


def torchtitan() -> dict[str, Job]:
    """As of December 2024: 32-bit weights that FSDP gathers in 16 bits, AdamW on lists, and a loss never compiled."""
    eager = Training(zero_stage=3, state=State(master=0, moment=4, step=4))
    compiled = eager._replace(recomputes=True, fuses_norms=True, fuses_gates=True, fp8=True)
    small = Job(shape_named("Llama-3.1-8B"), Layout(), axes=(), micro_batch=1, sequence=8192, weight_bits=32)
    jobs = {}
    for context in (1, 2, 4, 8):
        data, sequence = 8 // context, 32768 * context
        name = f"8B FSDP{data} CP{context} seq {sequence}, full AC, compile, fp8"
        jobs[name] = small._replace(layout=Layout(data, context=context), sequence=sequence, training=compiled)
    for data in (8, 128):  # The published figures of these two are without compilation.
        jobs[f"8B FSDP{data} batch 2 selective AC"] = small._replace(
            layout=Layout(data), micro_batch=2, training=eager._replace(is_selective=True)
        )
    split = compiled._replace(splits_sequence=True)
    jobs["70B FSDP32 TP8 batch 16, full AC, compile, fp8"] = small._replace(
        shape=shape_named("Llama-3.1-70B"), layout=Layout(data=32, tensor=8), micro_batch=16, training=split
    )
    # In a pipeline, the gathered weights and the whole 32-bit gradients stay until the last micro-batch.
    resident = State(gradient=4, master=4, moment=4, step=4, keeps_whole_gradients=True)
    jobs["405B FSDP8 TP8 PP8 1F1B"] = Job(
        shape_named("Llama-3.1-405B"),
        Layout(data=8, tensor=8, pipeline=8),
        axes=(),
        micro_batch=4,  # A batch of 32 is cut into one micro-batch for each stage.
        micro_batches=8,
        sequence=8192,
        first_stage=15,
        last_stage=15,
        training=split._replace(zero_stage=2, state=resident, gathers_in_background=True),
    )
    return jobs


def torchtune() -> dict[str, Job]:
    """As of autumn 2024. All is bfloat16, adapters and AdamW's moments too. Each 3B run adds to the one before."""
    # AdamW is taken to be fused, as in the one published command, so its step has no scratch space.
    plain = Training(state=State(master=0, moment=2), adapter_bytes=2)
    # A compiled loss keeps the logits that it is given, and makes their gradient. Whole, they are given in 32 bits.
    compiled = plain._replace(fuses_norms=True, fuses_gates=True, loss=Loss(kept=4, scratch=4))
    chunked = compiled._replace(loss=Loss(kept=2, scratch=2, chunks=8))
    checkpointed = chunked._replace(recomputes=True)
    offloaded = checkpointed._replace(offload=Offload(activations=True))
    eight_bits = State(master=0, moment=1, steps_in_backward=True)
    paged = eight_bits._replace(moment=0)  # Paged moments are outside PyTorch's allocator, so it does not report them.
    all_but_keys = Adapters(64, ("q_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"))
    nf4 = {"quant_method": "bitsandbytes", "load_in_4bit": True, "bnb_4bit_use_double_quant": True}

    def job(size: str, training: Training, **options: object) -> Job:
        model, sequence = {"3B": ("Llama-3.2-3B", 4096), "8B": ("Llama-3.1-8B", 2048)}[size]
        return Job(shape_named(model, **options), Layout(), (), micro_batch=2, sequence=sequence, training=training)

    return {
        "3B packed, pure bf16 AdamW": job("3B", plain),
        "3B + compile": job("3B", compiled),
        "3B + chunked loss": job("3B", chunked),
        "3B + checkpointing": job("3B", checkpointed),
        "3B + step in backward, offload, 8-bit Adam": job("3B", offloaded._replace(state=eight_bits)),
        "3B LoRA": job("3B", offloaded._replace(adapters=all_but_keys)),
        "3B QLoRA": job("3B", offloaded._replace(adapters=all_but_keys), quantization_config=nf4),
        # The source gives no command for these, so they are its recipes' defaults, which offload nothing.
        "8B full, paged 8-bit Adam, RTX 4090": job("8B", checkpointed._replace(state=paged)),
        "8B LoRA, RTX 4090": job("8B", checkpointed._replace(adapters=Adapters(8, ("q_proj", "v_proj")))),
        "8B QLoRA, RTX 4090": job(
            "8B", checkpointed._replace(adapters=Adapters(8, (ALL_LINEAR,))), quantization_config=nf4
        ),
    }


def vllm() -> dict[str, Job]:
    def served(model: str, cache_tokens: int | None = None, tensor: int = 1) -> Job:
        return Job(shape_named(model), Layout(tensor=tensor), (), micro_batch=1, sequence=1, cache_tokens=cache_tokens)

    return {
        "Llama-3.1-8B weights": served("Llama-3.1-8B"),
        "Llama-3.1-8B cache of 1952 x 16 tokens": served("Llama-3.1-8B", cache_tokens=1952 * 16),
        "Qwen3-Coder-30B cache of 262144 tokens": served("Qwen3-Coder-30B", cache_tokens=262144),
        "DeepSeek-R1 fp8 weights, TP8 (Gaudi)": served("DeepSeek-R1", tensor=8),
    }
