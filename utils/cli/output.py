"""Results, problems, progress, colour and the exit status."""

from __future__ import annotations

import contextlib
import errno
import io
import os
import sys
from collections.abc import Iterable, Iterator
from typing import TextIO, TypeVar

from ..output.contents import Dump
from ..problems import ConfigError, Problem, printable, refusal
from ..sources.files import Files
from ..sources.nodes import Table

T = TypeVar("T")

REFUSED = 2
_COLOURS = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}


def has_colours(stream: TextIO | None) -> bool:
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb" and bool(stream and stream.isatty())


def paint(text: str, colour: str, stream: TextIO) -> str:
    if not has_colours(stream):
        return text
    return f"\033[{_COLOURS[colour]}m{text}\033[0m"


def report(problems: Iterable[Problem]) -> None:
    """To standard error. On a terminal, each is followed by its source lines."""
    if sys.stderr is None:
        return
    lines = []
    for problem in problems:
        lines.append(_headline(problem))
        if problem.source_lines and sys.stderr.isatty():
            from ..output.excerpt import excerpts

            colour = "yellow" if problem.warning else "red"
            for excerpt in excerpts(problem):
                margin, _, marks = excerpt.marks.partition("^")
                lines += [excerpt.line, margin + paint(f"^{marks}", colour, sys.stderr)]
    if lines:
        sys.stderr.write("\n".join(lines) + "\n")


def note(*lines: str) -> None:
    """To standard error: what the user should know, and is no problem of the config's."""
    for line in lines if sys.stderr else ():
        sys.stderr.write(f"{paint('note:', 'cyan', sys.stderr)} {line}\n")


def note_examples(names: Iterable[str], files: Files) -> None:
    for name in filter(files.is_example, names):
        note(f"there is no {printable(name, 300)} here, so runcard's bundled example of that name is used")


def _headline(problem: Problem) -> str:
    text, origin = str(problem), str(problem.origin)
    if text.startswith(f"{origin}:"):
        text = paint(origin, "bold" if problem.warning else "red", sys.stderr) + text.removeprefix(origin)
    if problem.warning:
        return f"{paint('warning:', 'yellow', sys.stderr)} {text}"
    return text


@contextlib.contextmanager
def exit_on_problems() -> Iterator[None]:
    """Turn a ConfigError into its messages and exit status 2, and end quietly when the reader has gone."""
    try:
        yield
    except ConfigError as error:
        report([*error.warnings, *error.problems])
        raise SystemExit(REFUSED) from None
    except BrokenPipeError:
        discard_output()
        raise SystemExit(141) from None  # As if SIGPIPE had ended the process.


class _Closed(io.StringIO):
    def write(self, text: str) -> int:
        raise OSError(errno.EBADF, "it is closed")


def replace_closed_streams() -> None:
    """Python has None for a stream that the shell closed. Only a command that prints a result has to fail of that."""
    if sys.stdout is None:
        sys.stdout = _Closed()
    if sys.stderr is None:
        sys.stderr = io.StringIO()


def write_out(text: str) -> None:
    """For a user's program, whose standard output may be closed, or unable to encode every character."""
    if sys.stdout is None:
        raise refusal("cannot-write", "standard output: it is closed")
    try:
        sys.stdout.write(text)
    except UnicodeEncodeError:
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))


def discard_output() -> None:
    """Python flushes standard output once more as it exits, and would complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def deliver_dump(dumped: Dump, file: str | None, written: Table | None = None) -> None:
    """With the tree that a YAML dump's layers have `written`, a terminal gets the other values dimmed."""
    if written and file in (None, "-") and has_colours(sys.stdout):
        from ..output.annotate import with_defaults_marked

        dumped = dumped._replace(
            text=with_defaults_marked(dumped.text, written, lambda line: paint(line, "dim", sys.stdout))
        )
    deliver(dumped.text, file, is_private=bool(dumped.exposed))
    report(dumped.warnings(None if file == "-" else file))


def deliver(text: str, file: str | None, *, is_private: bool = False) -> None:
    """To standard output, or atomically to a file."""
    if file is None or file == "-":
        write_out(text)
    else:
        from ..output.write import write_file

        write_file(file, text, is_private=is_private)


def progress(items: Iterable[T], total: int, unit: str) -> Iterable[T]:
    """The items, with a progress bar on a terminal once they have taken half a second."""
    if total < 20 or not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, total=total, unit=unit, delay=0.5, leave=False)
