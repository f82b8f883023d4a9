"""Compare runcard's verdict on a command line with that of the program's real parser.

    python benchmarks/against_parsers.py generated [--first SEED] [--record]
    python benchmarks/against_parsers.py real FOLDER...

It needs click, fire, tyro, draccus and transformers. `real` takes checkouts, and runs their programs up to the first
parse. Packages that are missing are replaced by mocks there, and nothing may be written, started or connected to.
"""

import argparse
import collections
import contextlib
import importlib.abc
import importlib.machinery
import io
import json
import os
import random
import re
import runpy
import shlex
import signal
import sys
import tempfile
from pathlib import Path
from unittest import mock

import runcard

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests" / "support"))
from generated_programs import flattened, generate, mutated  # noqa: E402

RECORD = ROOT / "tests" / "fixtures" / "parser_verdicts.json"
PROGRAMS = 200
REAL_PROGRAMS = 50
LINES = 20


def is_taken_by_runcard(program, words, folder):
    script = Path(folder, "runcard_trial.sh")
    script.write_text(shlex.join(["python", str(program), *words]) + "\n")
    try:
        return runcard.check(script)["files"][0]["passed"]
    finally:
        script.unlink()


def is_taken(parse):
    with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
        try:
            parse()
        except SystemExit as stop:
            return not stop.code
        except Exception:
            return False
    return True


def run_generated(words):
    sys.argv = ["main.py", *words]
    for name in ("flags", "settings"):
        sys.modules.pop(name, None)
    runpy.run_path("main.py", run_name="__main__")


def generated_cases(first, record):
    verdicts = {}
    sys.dont_write_bytecode = True
    for seed in range(first, first + PROGRAMS):
        program = generate(seed)
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.chdir(folder),
            mock.patch("sys.path", [folder, *sys.path]),
        ):
            for name, text in program.files.items():
                Path(name).write_text(text)
            real = [is_taken(lambda words=words: run_generated(words)) for words in program.lines]
            verdicts[seed] = "".join("+" if taken else "-" for taken in real)
            for words, taken in zip(program.lines, real, strict=True):
                yield program.library, seed, words, taken, is_taken_by_runcard("main.py", words, folder)
    if record:
        RECORD.write_text(json.dumps(verdicts, indent=0) + "\n")


class Mocks(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Stands in for any package that is not installed."""

    def find_spec(self, name, path, target=None):
        parent = sys.modules.get(name.rpartition(".")[0])
        is_imported_by_program = "site-packages" not in _importing_file()
        if is_imported_by_program and (path is None or isinstance(parent, mock.MagicMock)):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec):
        return mock.MagicMock(__path__=[], __name__=spec.name)

    def exec_module(self, module):
        pass


def _importing_file():
    frame = sys._getframe(2)
    while frame.f_back and "importlib" in frame.f_code.co_filename:
        frame = frame.f_back
    return frame.f_code.co_filename


def forbid_effects(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) and arguments[0] != os.devnull
    if writes or event.startswith(
        ("socket.", "subprocess.", "os.system", "os.exec", "os.remove", "os.mkdir", "shutil.")
    ):
        raise PermissionError(event)


def good_words(action):
    word = {int: "4", float: "0.5"}.get(action.type, "true" if "bool" in str(action.type) else "x")
    if action.choices:
        word = str(next(iter(action.choices)))
    return [word] * (action.nargs if isinstance(action.nargs, int) else 1)


def trials_of(parser, parse_known, rng):
    """Return command lines that are made from the real parser's own options, each with its verdict."""
    caller = sys._getframe(2)
    is_strict = caller.f_code.co_name == "parse_args" or caller.f_locals.get("return_remaining_strings") is False

    def parse(words):
        if parse_known(parser, words)[1] and is_strict:
            raise SystemExit(2)

    options = [action for action in parser._actions if action.option_strings and action.dest != "help"]
    leading = flattened(good_words(action) for action in parser._actions if not action.option_strings)
    trials = []
    for _ in range(LINES * (len(options) > 2)):
        chosen = {*rng.sample(range(len(options)), 3), *(i for i, action in enumerate(options) if action.required)}
        groups = [[max(options[i].option_strings, key=len), *good_words(options[i])] for i in sorted(chosen)]
        words = [*leading, *mutated(groups, rng)]
        trials.append((words, is_taken(lambda words=words: parse(words))))
    return trials


def real_trials(path, root):
    """Run a program in a child process until it parses, and return the trials of its parser."""
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        with os.fdopen(reader) as pipe:
            text = pipe.read()
        os.waitpid(child, 0)
        return json.loads(text or "[]")
    parse_known = argparse.ArgumentParser.parse_known_args

    def report(parser, *arguments, **keywords):
        if not any(action.dest == "help" for action in parser._actions):
            return parse_known(parser, *arguments, **keywords)
        argparse.ArgumentParser.parse_known_args = parse_known
        os.write(writer, json.dumps(trials_of(parser, parse_known, random.Random(path.name))).encode())
        os._exit(0)

    try:
        signal.alarm(20)
        argparse.ArgumentParser.parse_known_args = report
        sys.argv, sys.dont_write_bytecode = [str(path), "--a", "b"], True
        sys.path[:0] = [str(path.parent), str(root)]
        sys.meta_path.append(Mocks())
        sys.addaudithook(forbid_effects)
        is_taken(lambda: runpy.run_path(str(path), run_name="__main__"))
    finally:
        os._exit(0)


def real_cases(folders):
    """Take programs from each checkout in turn, and first those that its own scripts name."""
    import transformers.hf_argparser  # noqa: F401  Each child would otherwise import it anew.

    waiting = []
    for root in map(Path, folders):
        scripts = " ".join(script.read_text(errors="replace") for script in root.rglob("*.sh") if script.is_file())
        named = set(re.findall(r"[\w-]+\.py", scripts))
        programs = sorted(path for path in root.rglob("*.py") if path.is_file() and b"parse" in path.read_bytes())
        random.Random(root.name).shuffle(programs)
        programs = [path for path in programs if path.name in named or b"parse_args(" in path.read_bytes()]
        programs.sort(key=lambda path: path.name not in named)
        waiting += [(turn, path.resolve(), root.resolve()) for turn, path in enumerate(programs)]
    count = 0
    for _, path, root in sorted(waiting):
        if count < REAL_PROGRAMS and (trials := real_trials(path, root)):
            count += 1
            for words, taken in trials:
                yield root.name, path.relative_to(root), words, taken, is_taken_by_runcard(path, words, root)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["generated", "real"])
    parser.add_argument("folders", nargs="*")
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()
    cases = (
        generated_cases(options.first, options.record) if options.kind == "generated" else real_cases(options.folders)
    )
    counts, programs = collections.defaultdict(collections.Counter), set()
    for group, program, words, real, ours in cases:
        outcome = "agreed" if real == ours else "wrongly refused" if real else "missed"
        programs.add((group, program))
        for key in (group, "all"):
            counts[key].update([outcome, "lines"] + ["refused by the parser"] * (not real))
        if real != ours:
            print(f"{outcome}: {group} {program}: {shlex.join(words)}", file=sys.stderr)
    for group, count in sorted(counts.items()):
        print(f"{group}: {count['agreed'] / count['lines']:.1%} {dict(count)}")
    print(f"{len(programs)} programs")


if __name__ == "__main__":
    main()
