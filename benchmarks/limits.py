"""How long the refusal of each limit takes, under a 500 MB cap. The tests run the same inputs."""

import os
import resource
import subprocess
import sys
import tempfile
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


# A name, a function that writes the input and returns the command line, and words of the refusal.
CASES = {
    "file size": (lambda: config("#" * (16 * 2**20 + 1)), "larger than 16 MB"),
    "endless file": (lambda: ["--config", "/dev/zero"], "larger than 16 MB"),
    "depth": (lambda: config("a: " + "[" * 5_000_000), TOO_DEEP),
    "depth by aliases": (
        lambda: config("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))),
        TOO_DEEP,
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
