"""How long the refusal of each limit takes, under a 500 MB cap. The tests run the same inputs."""

import os
import resource
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

RUN = Path(__file__).resolve().parents[1] / "run.py"
TOO_MANY, TOO_DEEP = "more than 200,000 values", "more than 100 levels deep"


def config(text: str, name: str = "a.yaml") -> list[str]:
    Path(name).write_text(text)
    return ["--config", name]


def doubling(first: str, step: str) -> str:
    """Forty lines, each of which holds the one before it twice."""
    return "\n".join([first, *(step.format(n=n + 1, last=n) for n in range(40))]) + "\n"


def anything(text: str) -> list[str]:
    """A file whose lines stand under a field of type Any."""
    Path("open_schema.py").write_text("import dataclasses\n@dataclasses.dataclass\nclass Open:\n    x: object = None\n")
    return ["--schema", "open_schema.py:Open", *config("x:\n" + textwrap.indent(text, "  "))]


def chain(count: int, suffix: str, text: str) -> list[str]:
    """Files that each name the next one."""
    for n in range(count):
        Path(f"{n}{suffix}").write_text(text.format(next=f"{n + 1}{suffix}"))
    Path(f"{count}{suffix}").write_text("")
    return ["--config", f"0{suffix}"]


# A name, a function that writes the input and returns the command line, and words of the refusal.
CASES = {
    "file size": (lambda: config("#" * (16 * 2**20 + 1)), "larger than 16 MB"),
    "endless file": (lambda: ["--config", "/dev/zero"], "larger than 16 MB"),
    "depth": (lambda: config("a: " + "[" * 5_000_000), TOO_DEEP),
    "depth by aliases": (
        lambda: config("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))),
        TOO_DEEP,
    ),
    "a script's variable": (lambda: config("A=x\n" + "A=$A$A\n" * 60, "a.sh"), TOO_MANY),
    "a script's functions": (
        lambda: config(doubling("f0() { :; }", "f{n}() {{ f{last}; f{last}; }}") + "f20", "a.sh"),
        TOO_MANY,
    ),
    "depth in a flag": (lambda: ["--available_memory_proportion", "[" * 50_000], TOO_DEEP),
    "values": (lambda: config("a: [" + "1," * 8_000_000 + "]"), TOO_MANY),
    "keys": (lambda: config("".join(f"k{n}: 1\n" for n in range(1_000_000))), TOO_MANY),
    "values in one scalar": (lambda: config("execution.available_memory_proportion: " + "1," * 8_000_000), TOO_MANY),
    "aliases": (lambda: config(doubling("a0: &a0 [1]", "a{n}: &a{n} [*a{last}, *a{last}]")), TOO_MANY),
    "merge keys": (lambda: config(doubling("a0: &a0 {k: 1}", "a{n}: &a{n} {{<<: [*a{last}, *a{last}]}}")), TOO_MANY),
    "aliases of long text": (
        lambda: config(f"a: &a {'x' * 1_000_000}\nb: [{'*a,' * 10_000}]"),
        "more than 32 MB of text",
    ),
    "references": (lambda: anything(doubling("a0: [1]", "a{n}: ['${{x.a{last}}}', '${{x.a{last}}}']")), TOO_MANY),
    "references in text": (
        lambda: anything(doubling("a0: x", "a{n}: ${{x.a{last}}}${{x.a{last}}}")),
        "more than 32 MB of text",
    ),
    "chain of references": (
        lambda: anything("".join(f"a{n}: ${{x.a{n + 1}}}\n" for n in range(5000))),
        "more than 100",
    ),
    "chain of extends": (lambda: chain(200, ".yaml", "extends: {next}"), TOO_DEEP),
    "values by extends": (lambda: chain(9, ".yaml", "extends: {next}\na: [" + "1," * 90_000 + "]"), TOO_MANY),
    "sweep points": (
        lambda: [
            "sweep",
            "--output",
            "out",
            *(f"--vary={name}=1,2,3,4,5,6,7,8,9,10,11" for name in ["seed", "layers", "io_tiles", "steps", "heads"]),
        ],
        "at most 100,000",
    ),
    "gin depth": (lambda: config("a = " + "[" * 5_000_000, "a.gin"), TOO_DEEP),
    "gin values": (lambda: config("a = [" + "1," * 8_000_000 + "]", "a.gin"), TOO_MANY),
    "gin strings": (lambda: config("a = " + "'x' " * 1_000_000, "a.gin"), TOO_MANY),
    "chain of includes": (lambda: chain(200, ".gin", "include '{next}'"), TOO_DEEP),
    "doubling includes": (lambda: chain(40, ".gin", "include '{next}'\ninclude '{next}'"), "more than 1,000 files"),
    "values by includes": (lambda: chain(9, ".gin", "include '{next}'\na = [" + "1," * 90_000 + "]"), TOO_MANY),
}


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (500 * 2**20, 500 * 2**20))


def main() -> None:
    for name, (make, words) in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            command = [sys.executable, str(RUN), *make()]
            start = time.perf_counter()
            done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap_memory)
            seconds = time.perf_counter() - start
            os.chdir(RUN.parent)
        refused = done.returncode == 2 and words in done.stderr
        print(f"{name:<26}{seconds:6.2f} s  {'refused' if refused else 'NOT REFUSED: ' + done.stderr[-200:]}")


if __name__ == "__main__":
    main()
