"""Record the peak that PyTorch's own tracker sees while real-size models train. Needs torch, transformers and peft.

python benchmarks/tracker.py [--all]

The tensors are fake: they have sizes and no contents, so a CPU is enough. A case takes up to several minutes, and one
that is already recorded is left alone without --all. benchmarks/tracked.py compares the record with the plan.
"""

import argparse
import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import peft
import torch
import transformers
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.distributed._tools.fsdp2_mem_tracker import FSDPMemTracker
from torch.distributed._tools.mem_tracker import MemTracker
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing._internal.distributed.fake_pg import FakeStore

HERE = Path(__file__).resolve().parent
MODELS = json.loads((HERE / "real_models.json").read_text())
RECORD = HERE.parent / "tests/fixtures/tracked_memory.json"
CPU = torch.device("cpu")


class Case(NamedTuple):
    model: str
    batch: int
    sequence: int
    checkpoints: bool = False
    mixed: bool = False  # 32-bit weights, and 16-bit arithmetic. Otherwise all is bfloat16.
    devices: int = 1  # FSDP2 divides the model among several.
    lora_rank: int | None = None
    lora_targets: str | None = None  # None: peft's choice.
    micro_batches: int = 1
    fused_adam: bool = True  # As in transformers' Trainer. Otherwise PyTorch's default on a GPU, which works on lists.

    @property
    def dtype(self) -> torch.dtype:
        return torch.float32 if self.mixed else torch.bfloat16


CASES = [
    Case("Llama-3.2-1B", 4, 2048),
    Case("Llama-3.2-1B", 2, 2048, mixed=True),
    Case("Llama-3.2-1B", 1, 512, mixed=True, fused_adam=False),
    Case("Llama-3.1-8B", 1, 8192, checkpoints=True, mixed=True, devices=8),
    Case("Llama-3.1-8B", 1, 2048, lora_rank=16, lora_targets="all-linear"),
    Case("Llama-3.1-8B", 2, 4096, checkpoints=True, lora_rank=16, lora_targets="all-linear"),
    Case("Mistral-7B-v0.3", 2, 2048, lora_rank=8),
    Case("Llama-3.2-3B", 2, 4096, checkpoints=True),
    Case("Qwen2.5-7B", 1, 4096, devices=8),
    Case("Gemma-3-1B", 2, 2048),
    Case("Qwen3-4B", 1, 4096, micro_batches=2),
    Case("Mistral-7B-v0.3", 1, 1024, checkpoints=True, mixed=True, devices=16),
    Case("Llama-3.2-1B", 2, 1024, checkpoints=True, mixed=True, devices=8, lora_rank=16, lora_targets="all-linear"),
]


def empty_model(case: Case) -> torch.nn.Module:
    """On the meta device, since peft cannot add adapters to fake tensors. It makes the adapters 32-bit."""
    config = transformers.AutoConfig.for_model(**MODELS[case.model], use_cache=False)
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=case.dtype, attn_implementation="sdpa")
        if case.checkpoints:
            model.activation_checkpointing_enable({"use_reentrant": False})
        if case.lora_rank:
            model = peft.get_peft_model(model, peft.LoraConfig(r=case.lora_rank, target_modules=case.lora_targets))
    return model.train()


def fake(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(tensor.shape, dtype=tensor.dtype)


def fill(model: torch.nn.Module) -> None:
    """Give it fake tensors on the CPU. Tied weights stay tied."""
    fakes = {old: torch.nn.Parameter(fake(old), old.requires_grad) for old in model.parameters()}
    for module in model.modules():
        for name, old in list(module.named_parameters(recurse=False)):
            setattr(module, name, fakes[old])
        for name, old in list(module.named_buffers(recurse=False)):
            setattr(module, name, fake(old))


def shard(case: Case, model: torch.nn.Module, mesh: DeviceMesh) -> None:
    """Each layer is gathered by itself, and the rest of the model as one, which is how accelerate wraps it."""
    policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=case.dtype)
    layers = [module for module in model.modules() if type(module).__name__.endswith("DecoderLayer")]
    for module in [*layers, model]:
        fully_shard(module, mesh=mesh, mp_policy=policy)


@contextlib.contextmanager
def fake_tensors() -> Iterator[None]:
    """Under this, a step allocates what it would with real tensors and a fused attention kernel."""
    with (
        FakeTensorMode(),
        sdpa_kernel(SDPBackend.FLASH_ATTENTION),  # It keeps no scores, and there is no other to fall back on.
        # transformers cannot read fake positions, and would take them for packed sequences, which need a mask.
        mock.patch("transformers.masking_utils.find_packed_sequence_indices", return_value=None),
        # DTensor tries each operation on undivided fake tensors. The tracker would count them if they shared our mode.
        mock.patch("torch.distributed.tensor._sharding_prop.detect_fake_mode", return_value=None),
    ):
        yield


def tracker_for(case: Case, model: torch.nn.Module, optimizer: torch.optim.Optimizer) -> MemTracker:
    if case.devices > 1:
        return FSDPMemTracker(model, optimizer)
    for parameter in model.parameters():
        if not parameter.requires_grad:  # The tracker hooks every weight's gradient, which a frozen weight refuses.
            parameter.register_hook = parameter.register_post_accumulate_grad_hook = mock.Mock()
    tracker = MemTracker()
    tracker.track_external(model, optimizer)
    return tracker


def step(case: Case, model: torch.nn.Module, optimizer: torch.optim.Optimizer, tracker: MemTracker) -> None:
    """As transformers' Trainer does it: only the loss outlives the forward pass, and gradients are freed."""
    autocasts = case.mixed and case.devices == 1  # FSDP casts the weights itself.
    for _ in range(case.micro_batches):
        tokens = torch.zeros(case.batch, case.sequence, dtype=torch.long)
        with torch.autocast("cpu", torch.bfloat16, enabled=autocasts):
            loss = model(input_ids=tokens, labels=tokens).loss
        loss.backward()
        tracker.reset_mod_stats()
    optimizer.step()
    optimizer.zero_grad()


def measure(case: Case) -> dict[str, Any]:
    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=case.devices)
    mesh = init_device_mesh("cpu", (case.devices,))
    model = empty_model(case)
    with fake_tensors():
        fill(model)
        if case.devices > 1:
            shard(case, model, mesh)
        trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        optimizer = torch.optim.AdamW(trained, fused=case.fused_adam, foreach=not case.fused_adam)
        with tracker_for(case, model, optimizer) as tracker:
            for _ in range(2):  # The optimizer has no state until its first step.
                step(case, model, optimizer, tracker)
    torch.distributed.destroy_process_group()
    peak = tracker.get_tracker_snapshot("peak")[CPU]
    total = peak.pop("Total")
    parts = {kind.value: size for kind, size in peak.items() if size}
    return {"case": case._asdict(), "trained": sum(map(torch.numel, trained)), "peak": total, "parts": parts}


def save(rows: list[dict[str, Any]]) -> None:
    made_with = ", ".join(f"{package.__name__} {package.__version__}" for package in (torch, transformers, peft))
    lines = ",\n".join(map(json.dumps, rows))
    RECORD.write_text(f'{{"made_with": "{made_with}", "runs": [\n{lines}\n]}}\n')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--all", action="store_true", help="measure the recorded cases again")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    rows = {}
    if RECORD.exists() and not options.all:
        rows = {Case(**row["case"]): row for row in json.loads(RECORD.read_text())["runs"]}
    for case in CASES:
        if case not in rows:
            rows[case] = measure(case)
            print(f"{rows[case]['peak'] / 2**30:6.2f} GiB  {case}", flush=True)
        save([rows[known] for known in CASES if known in rows])


if __name__ == "__main__":
    main()
