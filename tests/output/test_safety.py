"""Failed and killed writes leave earlier files whole, and loading is safe from many threads and processes."""

import errno
import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import make_dataclass
from pathlib import Path

import pytest

from helpers import PRELUDE, ROOT, output, python, refusal, spawn, write
from runcard import field, load, parse
from runcard.systems.llm import LLMConfig

SWEEP = ["sweep", "--output", "out", "--vary"]


def nearly_full_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


def test_a_full_disk():
    write("a.yaml", "earlier")
    assert spawn("--output", "a.yaml", preexec_fn=nearly_full_disk) == (
        2,
        "",
        "a.yaml: cannot be written: File too large\n",
    )
    assert (
        spawn(*SWEEP, "seed=1", preexec_fn=nearly_full_disk).err
        == "out/seed=1.yaml: cannot be written: File too large\n"
    )
    assert (Path("a.yaml").read_text(), sorted(os.listdir()), os.listdir("out")) == ("earlier", ["a.yaml", "out"], [])


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_standard_output_on_a_full_disk():
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [sys.executable, ROOT / "run.py", "--changed"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, done.stderr) == (2, "standard output: No space left on device\n")


def test_a_read_only_folder(monkeypatch):
    write("out/a.yaml", "earlier")
    real_open = open

    def read_only(path, mode="r", **options):  # Permissions do not stop root, who runs many test suites.
        if mode != "r" and mode != "rb":
            raise OSError(errno.EROFS, os.strerror(errno.EROFS))
        return real_open(path, mode, **options)

    monkeypatch.setattr("builtins.open", read_only)
    assert refusal("--output", "out/a.yaml") == "out/a.yaml: cannot be written: Read-only file system"
    assert refusal(*SWEEP, "seed=1") == "out/seed=1.yaml: cannot be written: Read-only file system"
    assert (os.listdir("out"), Path("out/a.yaml").read_text()) == (["a.yaml"], "earlier")


@pytest.mark.parametrize(
    ("step", "arguments"), [("replace", ["--output", "out/seed=1.yaml"]), ("link", [*SWEEP, "seed=1,2"])]
)
def test_a_kill_in_the_last_moment(step, arguments):
    output(*SWEEP, "seed=1")
    before = Path("out/seed=1.yaml").read_text()
    code = f"import os; os.{step} = lambda *_: os.kill(os.getpid(), 9)\nfrom runcard.cli.main import main; main()"
    assert python("-c", PRELUDE + code, *arguments).status == -signal.SIGKILL
    assert [(path.name, path.read_text()) for path in Path("out").glob("*.yaml")] == [("seed=1.yaml", before)]
    assert output(*SWEEP, "seed=1,2") == "2 of 2 configs written to out\n"


def test_output_keeps_a_link_and_the_permissions():
    Path(write("real.yaml", "")).chmod(0o600)
    os.symlink("real.yaml", "link.yaml")
    output("--output", "link.yaml")
    assert (os.path.islink("link.yaml"), Path("real.yaml").stat().st_mode & 0o777, load(LLMConfig, "real.yaml")) == (
        True,
        0o600,
        LLMConfig(),
    )


def test_ctrl_c_ends_quietly():
    write("slow.py", "import os, signal; os.kill(os.getpid(), signal.SIGINT); signal.pause()")
    assert spawn("--schema", "slow.py:A", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) == (
        130,
        "",
        "",
    )


def test_many_threads():
    inner = make_dataclass("Inner", [(f"f{n}", int, 0) for n in range(200)])
    outer = make_dataclass("Outer", [("inner", inner, field(default_factory=inner)), ("copy", int, 0)])
    write("a.yaml", "copy: ${inner.f199}")
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(16) as pool:
            copies = pool.map(lambda n: parse(outer, ["--config", "a.yaml", "--f199", str(n)]).copy, range(200))
    finally:
        sys.setswitchinterval(interval)
    assert list(copies) == list(range(200))


def test_many_processes_write_one_file_and_one_sweep():
    commands = [["--seed", str(n), "--output", "a.yaml"] for n in range(3)] + [[*SWEEP, "seed=1,2,3,4"]] * 3
    with ThreadPoolExecutor(6) as pool:
        assert [result.status for result in pool.map(lambda command: spawn(*command), commands)] == [0] * 6
    assert load(LLMConfig, "a.yaml").model.seed in range(3)
    assert len(os.listdir("out")) == 4
