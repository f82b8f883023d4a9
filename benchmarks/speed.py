"""Time runcard beside other config libraries on one job: read a YAML file, apply three flags, print the result as YAML.

It needs runcard installed (not editable, which slows every start), and tyro, jsonargparse[signatures], draccus,
hydra-core and pydantic-settings. A time is the median CPU time of whole processes, which take turns. Unix only.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

# A field's type, its default, and the value that the file gives to half of the fields.
FIELDS = [("int", 3, 5), ("float", 0.1, 2.5), ("str", "x", "file"), ("bool", True, False)]
# Every library but runcard prints through libyaml, the fastest way there is.
FRAME = """
import sys, yaml
from {schema} import Root
def by_hand():
    with open("job.yaml", "rb") as stream:
        return yaml.load(stream, Loader=yaml.CSafeLoader)
def construct(tree):
    return Root(**{{key: Root.__annotations__[key](**values) for key, values in tree.items()}})
def show(config):
    return yaml.dump({{key: vars(part) for key, part in vars(config).items()}}, Dumper=yaml.CSafeDumper)
{body}
if __name__ == "__main__":
    print(show(make(sys.argv[1:])), end="")
"""
BODIES = {
    "floor": """
def make(flags):  # No parser and no checks.
    tree = by_hand()
    for flag in flags:
        part, key, text = flag[2:].replace(".", "=", 1).split("=")
        tree[part][key] = yaml.load(text, Loader=yaml.CSafeLoader)
    return construct(tree)""",
    "runcard load": """
from runcard import dump as show, load
def make(flags):
    return load(Root, "job.yaml", overrides=dict(flag[2:].split("=") for flag in flags))""",
    "runcard": """
from runcard import dump as show, parse
def make(flags):
    return parse(Root, ["--config=job.yaml", *flags])""",
    "simple-parsing": """
from simple_parsing import ArgumentGenerationMode, parse
def make(flags):
    return parse(Root, "job.yaml", flags, argument_generation_mode=ArgumentGenerationMode.NESTED)""",
    "tyro": """
from tyro import cli
def make(flags):
    return cli(Root, args=flags, default=construct(by_hand()))""",
    "jsonargparse": """
from jsonargparse import auto_cli
def make(flags):
    return auto_cli(Root, args=["--config", "job.yaml", *flags])""",
    "draccus": """
from draccus import parse
def make(flags):
    return parse(Root, "job.yaml", flags)""",
    "hydra": """
from hydra import compose, initialize
from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf
ConfigStore.instance().store("root", Root)
ConfigStore.instance().store("main", {"defaults": ["root", "job", "_self_"]})
def make(flags):
    with initialize(config_path=".", version_base=None):
        return compose("main", [flag[2:] for flag in flags])
def show(config):
    return yaml.dump(OmegaConf.to_container(config), Dumper=yaml.CSafeDumper)""",
    "pydantic-settings": """
from pydantic_settings import YamlConfigSettingsSource
class WithFile(Root):
    settings_customise_sources = classmethod(lambda cls, *_, **__: (YamlConfigSettingsSource(cls, "job.yaml"),))
def make(flags):
    return WithFile(_cli_parse_args=flags)""",
}
REPEAT = """
import importlib, sys, timeit
make = importlib.import_module(sys.argv[1]).make
timer = timeit.Timer(lambda: make(sys.argv[2:]), "import gc; gc.enable()")
number = timer.autorange()[0]
print(sorted(timer.repeat(5, number))[2] / number * 1000)
"""


def module(tool: str) -> str:
    return "with_" + tool.replace("-", "_").replace(" ", "_")


def prepare(size: int) -> tuple[list[str], dict]:
    """Write the schemas, the file and the programs. Returns the flags, and what every program must print."""
    fields = {f"key{n}": FIELDS[n % 4] for n in range(10)}
    parts = [f"part{n}" for n in range(size // 10)]
    body = "".join(
        f'    {key}: {kind} = {default!r}\n    """Sets {key}."""\n' for key, (kind, default, _) in fields.items()
    )
    root = "".join(f"    {part}: {part.title()} = field(default_factory={part.title()})\n" for part in parts)
    plain = [f"@dataclass\nclass {part.title()}:\n    'A part.'\n{body}" for part in parts]
    Path("plain.py").write_text(
        "\n".join(["from dataclasses import dataclass, field", *plain, f"@dataclass\nclass Root:\n{root}"])
    )
    models = [f"class {part.title()}(BaseModel):\n{body}" for part in parts]
    imports = "from pydantic import BaseModel, Field as field\nfrom pydantic_settings import BaseSettings"
    Path("models.py").write_text("\n".join([imports, *models, f"class Root(BaseSettings):\n{root}"]))
    for tool, source in BODIES.items():
        Path(f"{module(tool)}.py").write_text(
            FRAME.format(schema="models" if "pydantic" in tool else "plain", body=source)
        )
    written = {part: {key: fields[key][2] for key in list(fields)[:5]} for part in parts}
    Path("job.yaml").write_text(yaml.dump(written))
    expected = {part: {key: default for key, (_, default, _) in fields.items()} | written[part] for part in parts}
    flags = {(parts[0], "key0"): 99, (parts[1], "key5"): 0.75, (parts[-1], "key6"): "flag"}
    for (part, key), value in flags.items():
        expected[part][key] = value
    return [f"--{part}.{key}={value}" for (part, key), value in flags.items()], expected


def run(*arguments: str) -> tuple[float, float, str]:
    """CPU milliseconds, peak MB and output of one Python process."""
    with open("output", "w+") as output:
        child = subprocess.Popen([sys.executable, *arguments], stdout=output)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            sys.exit(f"failed: {arguments}")
        output.seek(0)
        return (usage.ru_utime + usage.ru_stime) * 1000, usage.ru_maxrss / 1024, output.read()


def measure(size: int, tools: list[str], rounds: int) -> None:
    flags, expected = prepare(size)
    commands = {tool: [f"{module(tool)}.py", *flags] for tool in tools}
    commands |= {
        f"{tool} --help": [f"{module(tool)}.py", "--help"] for tool in ("runcard", "simple-parsing") if tool in tools
    }
    samples: dict[str, list[tuple[float, float, str]]] = {name: [] for name in commands}
    for _ in range(rounds + 1):
        for name, command in commands.items():
            if sum(sample[0] for sample in samples[name]) < 10_000:
                samples[name].append(run(*command))
    print(f"\n{size} fields{'ms':>22}{'MB':>8}{'ms again':>10}")
    for name, taken in samples.items():
        if name in tools and yaml.load(taken[0][2], Loader=yaml.CSafeLoader) != expected:
            sys.exit(f"{name} printed wrong values")
        taken = taken[1:] or taken  # The first run compiles the schema.
        again = f"{float(run('-c', REPEAT, module(name), *flags)[2]):10.2f}" if size == 200 and name in tools else ""
        print(f"{name:<24}{statistics.median(sample[0] for sample in taken):9.1f}{taken[0][1]:8.0f}{again}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sizes", type=int, nargs="+", default=[20, 200, 2000, 20000], help="Above 2000, no peers run."
    )
    parser.add_argument("--tools", nargs="+", choices=BODIES, default=list(BODIES))
    parser.add_argument("--rounds", type=int, default=21)
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            measure(size, [t for t in options.tools if size <= 2000 or t == "floor" or "runcard" in t], options.rounds)
            os.chdir("/")


if __name__ == "__main__":
    main()
