"""The keys of `vllm serve --config`, which become its flags."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...keytables.keyset import Successor
from ...keytables.levels import Level
from ...problems import refusal
from ...rules.rule import Rule
from ...sources.nodes import Dotted, Table
from ..base import Ladder, Launch, Nodes, OnEachNode
from ..registry import register
from ..tables.settings import Settings
from ..tables.system import TableSystem
from ..tables.view import View

if TYPE_CHECKING:
    from ...planning.job import Job, Layout
    from ...problems import Problem


_SHORT = {
    "tp": "tensor-parallel-size", "pp": "pipeline-parallel-size", "dp": "data-parallel-size", "q": "quantization",
    "n": "nnodes", "r": "node-rank", "ep": "enable-expert-parallel", "asc": "api-server-count",
    "dcp": "decode-context-parallel-size", "pcp": "prefill-context-parallel-size", "dpn": "data-parallel-rank",
    "dpr": "data-parallel-start-rank", "dpl": "data-parallel-size-local", "dpa": "data-parallel-address",
    "dpp": "data-parallel-rpc-port", "dpb": "data-parallel-backend", "dph": "data-parallel-hybrid-lb",
    "dpe": "data-parallel-external-lb", "dpm": "data-parallel-multi-port-external-lb", "sc": "speculative-config",
    "dc": "diffusion-config", "cc": "compilation-config", "ac": "attention-config", "O": "optimization-level",
}  # fmt: skip


def negation_of(name: str, root: Level) -> str:
    """The key that switches another off, or an empty string if there is none or it is off anyway."""
    if f"no_{name}" not in root.groups[0].names or root.default(name) is False:
        return ""
    return f"no_{name}".replace("_", "-")


class VllmSettings(Settings):
    """A file for vLLM's server."""


class _Vllm(TableSystem):
    name = "vllm"
    title = "vLLM"
    packages = ("vllm",)
    model_keys = ("hf_config_path", "model")
    revision_key = "revision"
    secret_variables = {"api_key": "VLLM_API_KEY", "hf_token": "HF_TOKEN"}
    starts_own_processes = True
    switches_take_words = False
    successors = {
        "task": Successor("vllm", "write runner and convert"),
        "swap_space": Successor("vllm", "remove it"),
        "rope_scaling": Successor("vllm", "write it under hf-overrides"),
        "rope_theta": Successor("vllm", "write it under hf-overrides"),
        "guided_decoding_backend": Successor("vllm", "write backend under structured-outputs-config"),
        "speculative_model": Successor("vllm", "write model under speculative-config"),
        "num_speculative_tokens": Successor("vllm", "write it under speculative-config"),
        "num_scheduler_steps": Successor("vllm", "remove it"),
        "max_seq_len_to_capture": Successor("vllm", "remove it"),
        "enable_reasoning": Successor("vllm", "reasoning-parser is enough"),
    }

    @property
    def job_rules(self) -> Sequence[Rule]:  # type: ignore[override]
        from .job_rules import JOB_RULES

        return JOB_RULES

    def key_of_flag(self, flag: str, level: Level) -> tuple[str, bool]:
        name, dot, rest = flag.lstrip("-").partition(".")
        if not flag.startswith("--"):
            name = _SHORT.get(name, name)
        return name + dot + rest.removesuffix("+"), False

    def layers(self, layers: list[Table], problems: list[Problem]) -> list[Table]:
        """vLLM reads `compilation-config.mode` as a key of that section."""

        def with_paths(layer: Table) -> Table:
            return Table(
                {Dotted(key) if "." in key else key: node for key, node in layer.entries.items()}, layer.origin
            )

        return list(map(with_paths, layers))

    def as_dumped(self, values: dict[str, Any], root: Level) -> dict[str, Any]:
        """With whole names and hyphens. vLLM passes over a `false`, so that becomes its negation."""
        dumped = {}
        for key, value in values.items():
            match = root.match(key)
            if match and value is False and (negation := negation_of(match.name, root)):
                dumped[negation] = True
            else:
                dumped[match.name.replace("_", "-") if match else key] = value
        return dumped

    def job_for(self, view: View) -> Job:
        from .job import serving_job

        return serving_job(view)

    def overrides(self, config: Any, layout: Layout) -> dict[str, object]:
        sizes = {"tensor": layout.tensor, "pipeline": layout.pipeline, "data": layout.data}
        return {f"{axis}_parallel_size": size for axis, size in sizes.items()}

    def savings(self, config: Settings) -> list[Ladder]:
        from .savings import savings_of

        return savings_of(config.view, self.job(config))

    def flag(self, path: str, value: object) -> list[str]:
        return super().flag(path.replace("_", "-"), value)

    def nodes_in(self, config: Settings) -> int | None:
        return int(config.view["nnodes"]) if config.view.is_given("nnodes") else None

    def own_launcher(self, config: Settings, path: str, program: Sequence[str], nodes: Nodes) -> Launch:
        if program:
            raise refusal("cannot-launch", "vLLM starts its own processes, so launch takes no script for it")
        words = ["vllm", "serve", "--config", path]
        if nodes.number > 1:  # Only the first node takes requests.
            words += ["--nnodes", str(nodes.number), "--node-rank", nodes.rank, "--master-addr", nodes.address]
            words += ["--master-port", nodes.port, OnEachNode(f'$([ "{nodes.rank}" = 0 ] || echo --headless)')]
        return Launch(words)


VLLM = register(_Vllm(VllmSettings))
