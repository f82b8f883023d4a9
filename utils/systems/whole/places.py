"""Where a file lies that a script or another file names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from ...problems import Origin, Problem, Severity, blocking, printable, problem_at
from ...sources.locate import not_found
from ...sources.nodes import Items, Node, Scalar, Table, Unknown
from ...sources.stack import Stack
from ...sources.yaml_reader import read_yaml

if TYPE_CHECKING:
    from ...jobs.shell.text import Text

_MOST_PARENTS = 6
_GAP = "runcard_unknown_"


class Places(NamedTuple):
    """`folder` is where the job runs, or None if only running could tell. Its script makes the `written` files."""

    folder: str | None = ""
    written: Mapping[str, Text | None] = {}

    def folders(self, beside: str) -> Iterator[str]:
        """Where the framework looks, then beside the file that names it, then above that within its repository."""
        yield from dict.fromkeys((self.folder or "", ""))
        folder = os.path.dirname(beside)
        for _ in range(_MOST_PARENTS):
            yield folder
            if self.folder:
                yield os.path.join(folder, self.folder)
            if os.path.exists(os.path.join(folder, ".git")):
                return
            folder = os.path.normpath(os.path.join(folder, os.pardir))

    def find(self, name: str, beside: str) -> str | None:
        if not name or "\0" in name:
            return None
        paths = (os.path.join(folder, os.path.expanduser(name)) for folder in self.folders(beside))
        return next((os.path.normpath(path) for path in paths if os.path.exists(path)), None)

    def is_written(self, name: str) -> bool:
        return os.path.normpath(name) in self.written

    def missing(self, name: str, origin: Origin, beside: str) -> Problem:
        """It is an error if the file's folder is here. Otherwise the file may well be where the job runs."""
        folders = [self.folder or "", os.path.dirname(beside)]
        parents = [os.path.join(folder, os.path.dirname(os.path.expanduser(name))) or "." for folder in folders]
        is_sure = self.folder is not None and os.path.isdir(self.folder or ".") and any(map(os.path.isdir, parents))
        message = not_found(name, folders) if is_sure else "no such file here, so it was not checked"
        return problem_at(
            "missing-file", origin, (), f"{printable(name, 200)}: {message}", severity=Severity.error_if(is_sure)
        )

    def add_to(self, stack: Stack, named: Scalar, beside: str) -> str:
        """Adds a file's layers. If it cannot, it says why, and a missing file is among the stack's problems."""
        if isinstance(named, Unknown) and not self.written.get(os.path.normpath(named.text)):
            return named.reason
        if self.is_written(named.text):
            text = self.written[os.path.normpath(named.text)]
            if not text:
                return f"the script makes {printable(named.text, 200)} as it runs"
            stack.layers.append(_document(text, stack, is_json=named.text.endswith(".json")))
        elif (path := self.find(named.text, beside)) and os.path.isfile(path):
            stack.add_files([path])
        else:
            problem = self.missing(named.text, named.origin, beside)
            stack.problems.append(blocking(problem))
            return f"{printable(named.text, 200)} is not here"
        return ""


def _document(text: Text, stack: Stack, *, is_json: bool) -> Table:
    """A here-document, with the script's own lines. A name stands in for each unknown part while it is parsed."""
    gaps = [piece for piece in text if piece.cause]
    numbers = iter(range(len(gaps)))
    source = "".join(f"{_GAP}{next(numbers)}_" if piece.cause else piece.text for piece in text)
    origin = Origin(text[0].origin.source, text[0].origin.line)
    document = read_yaml("\n" * (origin.line - 1) + source, origin, stack.budget, is_json=is_json)
    stack.problems += [duplicate.problem for duplicate in document.duplicates]

    def restored(node: Node) -> Node:
        if isinstance(node, Table):
            return Table({key: restored(inner) for key, inner in node.entries.items()}, node.origin)
        if isinstance(node, Items):
            return Items(list(map(restored, node.items)), node.origin)
        gap = re.compile(rf"{_GAP}(\d+)_")
        causes = [gaps[int(number)].cause for number in gap.findall(node.text) if int(number) < len(gaps)]
        return (
            Unknown(gap.sub(lambda found: gaps[int(found[1]) % len(gaps)].text, node.text), node.origin, causes[0])
            if causes
            else node
        )

    root = restored(document.root) if document.root else None
    return root if isinstance(root, Table) else Table({}, origin)
