"""Write utils/models/facts.json from the installed transformers: each known type's defaults, names and sections.

Run it after adding a family, or to follow a new release. It needs transformers 5, and no PyTorch.
"""

import dataclasses
import json
import re
from pathlib import Path
from typing import Any

import transformers
from transformers.models.auto import modeling_auto

from runcard.models.families import family_names, text_family
from runcard.models.families.towers import TOWERS

TABLE = Path(__file__).resolve().parents[1] / "utils/models/facts.json"
# These have no bearing on a model's shape.
LEFT_OUT = re.compile(
    r"token_(id|index)|_eps$|epsilon|dropout|pdrop|^initializer|^time_step_(?!rank)|^summary_|^use_cache$|^rope_"
    r"|^router_|^output_router|(?<!_dim)_multipliers?$|softcapping|^(norm_topk_prob|routed_scaling_factor|topk_group|n_group)$"
)
EVERY_CONFIGS = {field.name for field in dataclasses.fields(transformers.PreTrainedConfig)}


def defaults_of(cls: Any) -> dict[str, Any]:
    found = {}
    for field in dataclasses.fields(cls):
        if field.name in EVERY_CONFIGS or field.name in cls.sub_configs or LEFT_OUT.search(field.name):
            continue
        if field.default is not dataclasses.MISSING:
            found[field.name] = field.default
        elif field.default_factory is not dataclasses.MISSING:
            found[field.name] = field.default_factory()
    return found


def spellings_of(cls: Any, defaults: dict[str, Any]) -> list[list[str]]:
    """The field's own name comes last: any other is set after it, and so wins."""
    groups: dict[str, list[str]] = {}
    for alias, name in cls.attribute_map.items():
        groups.setdefault(name, [name]).append(alias)
    ordered = [sorted(names, key=lambda name: name in defaults) for names in groups.values()]
    return [names for names in ordered if names[-1] in defaults]


def sections_of(cls: Any) -> dict[str, list[Any]]:
    sections = {}
    for name, spec in (cls.sub_configs_defaults or {}).items():
        unset = None
        if not spec.optional:
            unset = {key: value for key, value in spec.init_kwargs.items() if not LEFT_OUT.search(key)}
            if spec.model_type in TOWERS:
                unset = {key: value for key, value in unset.items() if key in TOWERS[spec.model_type].options.split()}
        sections[name] = [spec.model_type, issubclass(spec.config_class, transformers.PreTrainedConfig), unset]
    return sections


def rotation_of(cls: Any) -> dict[str, float]:
    rope = getattr(cls(), "rope_parameters", None) or {}
    rope = rope.get("full_attention") or rope.get("main") or rope
    return {name: rope[name] for name in ("rope_theta", "partial_rotary_factor") if rope.get(name)}


def facts_of(name: str) -> dict[str, Any]:
    cls = transformers.CONFIG_MAPPING[name]
    defaults = defaults_of(cls)
    classes = {
        "bare": modeling_auto.MODEL_MAPPING_NAMES.get(name),
        "text": modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(name),
    }
    facts = {
        "defaults": defaults,
        "spellings": spellings_of(cls, defaults),
        "sections": sections_of(cls),
        "classes": {role: found for role, found in classes.items() if found and name not in TOWERS},
        "rotation": {} if name in TOWERS else rotation_of(cls),
    }
    return {key: value for key, value in facts.items() if value}


def main() -> None:
    transformers.logging.set_verbosity_error()
    names = [name for name in family_names() if not ((family := text_family(name)) and family.keys.like)]
    lines = [f'"made_with": "transformers {transformers.__version__}"']
    lines += [f'"{name}": {json.dumps(facts_of(name), allow_nan=False)}' for name in sorted([*names, *TOWERS])]
    TABLE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
