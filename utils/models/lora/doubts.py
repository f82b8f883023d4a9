"""Where our count may not be peft's, and where peft would refuse the adapters."""

from __future__ import annotations

from collections.abc import Iterator

from ...problems import printable
from ..adapters import ALL_LINEAR
from .module import Module
from .peft_rules import DEFAULT_PATTERNS, DEFAULT_TARGETS, MAMBA_TYPES
from .selection import USUAL_TARGETS, Selection, ends_with


def doubts(selection: Selection) -> list[str]:
    modules = selection.layout.modules()
    adapted = [module for module in modules if selection.rank(module)]
    return [
        *_about_type(selection),
        *_about_pattern(selection, adapted),
        *_about_names(selection, modules),
        *_about_parents(selection, modules),
        *_refusals(selection, adapted),
    ]


def _about_type(selection: Selection) -> Iterator[str]:
    adapters, model_type = selection.adapters, selection.adapters.model_type
    if not model_type:
        yield "the model's type is not given, so its modules are taken to have Llama's names"
        return
    if not selection.layout.has_known_names:
        yield f"the modules of {model_type} have not been compared with peft's, and are taken to have Llama's names"
    if not adapters.targets and adapters.pattern is None and model_type not in DEFAULT_TARGETS | DEFAULT_PATTERNS:
        yield f"peft has no default targets for {model_type}, and asks for some; {' and '.join(USUAL_TARGETS)} are counted"


def _about_pattern(selection: Selection, adapted: list[Module]) -> Iterator[str]:
    pattern, task = selection.adapters.pattern, selection.layout.shape.sizes.family.task
    if pattern is None:
        return
    if selection.unusable_pattern:
        yield f"{selection.unusable_pattern}; all linear modules are counted"
    elif not adapted:
        yield f'"{printable(pattern)}" matches the whole name of no matrix that runcard knows in this model'
    elif task != "language":
        yield f"the pattern is matched against a language model's names, which may start otherwise for {task}"


def _about_names(selection: Selection, modules: list[Module]) -> Iterator[str]:
    names = [module.name for module in modules if module.kind != "parameter"]
    names += [name for module in modules for name in selection.former_names(module)]
    adapters = selection.adapters
    for target in adapters.targets or ():
        if target != ALL_LINEAR and not any(ends_with(name, [target]) for name in names):
            yield f'the target "{printable(target)}" is no matrix that runcard knows in this model, and adds nothing'
    whole_modules = [module.name for module in modules if module.kind != "parameter"]
    for name in adapters.whole:
        if not any(ends_with(known, [name]) for known in whole_modules):
            yield f'of "{printable(name)}", which is trained whole, only matrices and embeddings are counted'


def _about_parents(selection: Selection, modules: list[Module]) -> Iterator[str]:
    parents = {module.name.rpartition(".")[0] for module in modules if module not in selection.frozen}
    if found := sorted(filter(selection.matches, parents - {""})):
        yield f"peft refuses to adapt {found[0]}, which is no matrix itself"


def _refusals(selection: Selection, adapted: list[Module]) -> Iterator[str]:
    adapters = selection.adapters
    if adapters.model_type in MAMBA_TYPES and any(module.leaf == "out_proj" for module in adapted):
        yield f"peft refuses an adapter on out_proj in {adapters.model_type}"
    parameters = [module for module in adapted if module.kind == "parameter"]
    if parameters and adapters.has_magnitudes:
        yield "peft refuses DoRA on experts and routers"
    for names in selection.former.values():
        if len({name in selection.targets for name in names}) > 1:
            yield f"peft refuses one of {' and '.join(names)} without the other, since the experts have them fused"
