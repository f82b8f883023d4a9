"""Short ways to say what a script is read as. The scripts call `show`, the stand-in program of random_scripts."""

import os
from pathlib import Path

import random_scripts
from runcard.jobs.shell.reader import read_script
from runcard.sources.files import Files
from runcard.sources.nodes import Unknown


def read(text, name="job.sh"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_script(name, name, Files())


def brief(word):
    """An unknown word is what is known of its start, and a question mark."""
    return f"{word.start}?" if isinstance(word, Unknown) else word.text


def calls_of_show(script):
    return [call for call in script.calls if "show" in [word.text for word in call.words]]


def shown(text, name="job.sh"):
    """The words after `show` with | between them, and the calls with // between them."""
    calls = [[brief(word) for word in call.words] for call in calls_of_show(read(text, name))]
    return " // ".join("|".join(words[words.index("show") + 1 :]) for words in calls)


def assert_read_as(text, expected):
    """The script is read as expected, and each call that bash makes in it is among those that were read."""
    assert shown(text) == expected
    if not random_scripts.BASH:
        return
    if not os.path.exists("bin"):
        random_scripts.prepare_folder()
    calls = calls_of_show(read(text))
    for variables, words in random_scripts.calls_made_by_bash():
        assert any(random_scripts.agrees(call, variables, words) for call in calls), (variables, words)


def rows(table):
    """Each line is a script, ` => ` and what is expected. A pilcrow is a new line, and an arrow a tab."""
    lines = [line.strip().replace("¶", "\n").replace("→", "\t") for line in table.strip().splitlines()]
    return [tuple(part.strip(" ") for part in line.rsplit(" =>", 1)) for line in lines if line]
