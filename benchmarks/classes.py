"""Load every config dataclass of some installed packages, and compare each with its plain constructor.

    python benchmarks/classes.py [PACKAGE]...

A class counts if Python can construct it from its defaults, with a placeholder for each required text or number.
It passes if runcard gives an equal object, shows its help, takes a flag, and reloads its dump in every format.
"""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import importlib.metadata
import io
import logging
import os
import pkgutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import runcard

PACKAGES = ("transformers", "trl", "peft", "accelerate")
PLACEHOLDERS = {"str": "text", "int": 1, "float": 0.5, "bool": False}
# A machine without a GPU refuses trl's default of bf16.
WITHOUT_A_GPU = {"use_cpu": True}
# These define networks and programs, which are slow to import and hold no configs.
SKIPPED_MODULES = (
    "modeling_",
    "tokenization_",
    "processing_",
    "feature_extraction_",
    "convert_",
    "modular_",
    "__main__",
)


@contextlib.contextmanager
def quietly() -> Iterator[io.StringIO]:
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.redirect_stderr(io.StringIO()):
        yield printed


def modules_of(name: str) -> Iterator[Any]:
    try:
        with quietly():
            module = importlib.import_module(name)
    except BaseException:  # It needs a package that is not installed.
        return
    yield module
    for inner in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if not any(part in inner.name for part in SKIPPED_MODULES) and "test" not in inner.name:
            yield from modules_of(f"{name}.{inner.name}")


def classes_of(package: str) -> list[type]:
    """Its dataclasses, except a model's outputs, which are dicts of tensors."""
    found = (value for module in modules_of(package) for value in list(vars(module).values()))
    own = (cls for cls in found if isinstance(cls, type) and str(cls.__module__).partition(".")[0] == package)
    return list(dict.fromkeys(cls for cls in own if dataclasses.is_dataclass(cls) and not issubclass(cls, dict)))


def arguments_for(cls: type) -> dict[str, Any] | None:
    """None if Python cannot construct it."""
    arguments = {}
    for field in dataclasses.fields(cls):
        is_required = field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING
        annotation = getattr(field.type, "__name__", str(field.type))
        if field.init and is_required and annotation in PLACEHOLDERS:
            arguments[field.name] = PLACEHOLDERS[annotation]
    for attempt in (arguments, arguments | WITHOUT_A_GPU):
        with contextlib.suppress(Exception), quietly():
            cls(**attempt)
            return attempt
    return None


def state(value: Any, depth: int = 0) -> Any:
    """Every attribute, so that the comparison owes nothing to runcard, or to a class's own `==`."""
    if isinstance(value, dict):
        return [(key, state(item, depth)) for key, item in value.items()]
    if isinstance(value, (list, tuple)):
        return [state(item, depth) for item in value]
    if hasattr(value, "tolist") and not isinstance(value, type):
        return state(value.tolist())
    if dataclasses.is_dataclass(value) and not isinstance(value, type) and depth < 8:
        attributes = getattr(value, "__dict__", None) or {
            f.name: getattr(value, f.name) for f in dataclasses.fields(value)
        }
        # One that only repeats its class's attribute makes no difference.
        names = [name for name in sorted(attributes) if getattr(type(value), name, ...) is not attributes[name]]
        names = sorted({*names, *(field.name for field in dataclasses.fields(value) if field.name in attributes)})
        return type(value), [(name, state(attributes[name], depth + 1)) for name in names]
    if value != value:
        return "nan"
    return value if type(value).__eq__ is not object.__eq__ or callable(value) else type(value)


def require_equal(ours: Any, cls: type, arguments: dict[str, Any], step: str) -> None:
    """An attribute that differs between two plain instances, such as a timestamp, is left out."""
    first, second, found = (dict(state(one)[1]) for one in (cls(**arguments), cls(**arguments), ours))
    differing = [name for name in first if first[name] == second.get(name) and first[name] != found.get(name)]
    if differing or type(ours) is not cls:
        raise AssertionError(f"{step}: {', '.join(differing)} differs")


def with_one_change(cls: type, arguments: dict[str, Any]) -> dict[str, Any]:
    """The first whole number that the class takes doubled."""
    for field in dataclasses.fields(cls):
        if field.init and type(field.default) is int and field.default > 0:
            changed = arguments | {field.name: 2 * field.default}
            with contextlib.suppress(Exception):
                cls(**changed)
                return changed
    return arguments


def try_class(cls: type, defaults: dict[str, Any]) -> None:
    with quietly() as printed, contextlib.suppress(SystemExit):
        runcard.parse(cls, ["--help"])
    assert "--config" in printed.getvalue(), "no help"
    require_equal(runcard.load(cls, overrides=defaults), cls, defaults, "load")
    for arguments in (defaults, with_one_change(cls, defaults)):
        config = runcard.parse(cls, [f"--.{name}={value}" for name, value in arguments.items()])
        require_equal(config, cls, arguments, "parse")
        for format in ("yaml", "json", "toml"):
            Path(f"saved.{format}").write_text(runcard.dump(config, format=format))
            require_equal(runcard.load(cls, f"saved.{format}"), cls, arguments, f"reload from {format}")


def failure_of(cls: type, arguments: dict[str, Any]) -> str | None:
    try:
        with quietly():
            try_class(cls, arguments)
    except (Exception, SystemExit) as error:
        return f"{cls.__module__}.{cls.__name__}: {type(error).__name__}: {error}"[:400]
    return None


def hugging_face_reads_our_dump() -> bool:
    from transformers import HfArgumentParser, TrainingArguments

    ours = runcard.parse(TrainingArguments, "--output_dir out --learning_rate 3e-4 --lr_scheduler_type cosine")
    Path("training.yaml").write_text(runcard.dump(ours))
    Path("training.json").write_text(runcard.dump(ours, format="json"))
    parser = HfArgumentParser(TrainingArguments)
    theirs = [*parser.parse_yaml_file("training.yaml"), *parser.parse_json_file("training.json")]
    return all(one.to_dict() == ours.to_dict() for one in theirs)


def main(packages: list[str]) -> int:
    failures = []
    print("| Package | Version | Classes | Pass |\n|---|---|---|---|")
    for package in packages:
        usable = {cls: arguments for cls in classes_of(package) if (arguments := arguments_for(cls)) is not None}
        failed = [failure for cls, arguments in usable.items() if (failure := failure_of(cls, arguments))]
        version = importlib.metadata.version(importlib.metadata.packages_distributions().get(package, [package])[0])
        print(f"| {package} | {version} | {len(usable)} | {len(usable) - len(failed)} |", flush=True)
        failures += failed
    if "transformers" in packages and not hugging_face_reads_our_dump():
        failures.append("HfArgumentParser reads our dump of TrainingArguments as something else")
    for failure in failures:
        print(failure)
    return 1 if failures else 0


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    os.environ["HF_HUB_OFFLINE"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        status = main(sys.argv[1:] or list(PACKAGES))
    sys.exit(status)
