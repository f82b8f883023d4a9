"""`validate_config`, told that there are H100s. Of most plugins only the model is used, since they may need a GPU."""

import functools

import transformers.trainer  # noqa: F401  It must not take the stand-ins for real packages.
import yaml
from frameworks.axolotl_keys import STAND_INS, plugin_models
from frameworks.stand_ins import stand_in_for

stand_in_for(STAND_INS)

from axolotl.integrations import base, config  # noqa: E402
from axolotl.utils import config as validation  # noqa: E402
from axolotl.utils.dict import DictDefault  # noqa: E402

NEEDS_MORE = ("missing one of ms-amp", "requires a transfo")
MODELS = {folder: f"{cls.__module__}.{cls.__name__}" for folder, cls in plugin_models()}


@functools.cache
def merged(models):
    base.PluginManager.get_instance().get_input_args = lambda: list(models)
    return config.merge_input_args()


def register_adapters(plugins, adapter):
    """Start the listed plugins that bring an adapter. Another package's plugin may bring any, so it gets no verdict."""
    manager = base.PluginManager.get_instance()
    manager.plugins = {name: base.load_plugin(name) for name in plugins if ".mora." in name or ".mixlora." in name}
    is_known = adapter in (None, "lora", "qlora", "llama-adapter") or manager.supports_adapter(adapter)
    if not is_known and not all(name.startswith("axolotl.integrations.") for name in plugins):
        raise ImportError("the adapter may come from a plugin that is not installed")


def dropped(given, kept, path):
    if isinstance(given, list) and isinstance(kept, list):
        given, kept = dict(enumerate(given)), dict(enumerate(kept))
    if not isinstance(given, dict) or not isinstance(kept, dict):
        return []
    lost = [f"{path}{key}" for key in given if given[key] is not None and key not in kept]
    return lost + [
        key for name in given.keys() & kept.keys() for key in dropped(given[name], kept[name], f"{path}{name}.")
    ]


def judge(path, devices):
    with open(path) as file:
        given = yaml.safe_load(file)
    listed = [str(name) for name in given.get("plugins") or ()]
    register_adapters(listed, given.get("adapter"))
    plugins = " ".join([*getattr(base, "BUILTIN_PLUGINS", ()), *listed])
    validation.merge_input_args = lambda: merged(
        tuple(model for folder, model in MODELS.items() if f".{folder}." in plugins)
    )
    gpu = {"bf16": True, "tf32": True, "fp8": True, "n_gpu": devices, "compute_capability": "sm_90"}
    kept = validation.validate_config(
        DictDefault(yaml.safe_load(yaml.safe_dump(given))), gpu, {"torch_version": "2.13.0"}
    )
    return dropped(given, kept.to_dict(), "")
