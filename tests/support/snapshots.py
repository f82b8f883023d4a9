"""Output that is kept in tests/snapshots/, so that any change to it shows in a diff.

A snapshot says what runcard prints, and not that this is right. After a change that is meant, run the tests with
`UPDATE_SNAPSHOTS=1` and read `git diff`.
"""

import os

from helpers import ROOT

FOLDER = ROOT / "tests/snapshots"


def assert_as_kept(name, lines):
    path = FOLDER / name
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    assert lines == path.read_text(encoding="utf-8").splitlines()
