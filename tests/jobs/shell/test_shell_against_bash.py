"""On random scripts, reading gives the words that bash passes, and refuses what bash refuses."""
# ruff: noqa: E501

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import random_scripts
from helpers import write
from runcard.jobs.shell.reader import read_script
from runcard.sources.files import Files
from runcard.sources.nodes import Unknown

needs_bash = pytest.mark.skipif(not shutil.which("bash"), reason="bash is not on PATH")


def read(text):
    """The words of each call of the launcher. An unknown one is None."""
    Path("job.sh").write_text(text)
    calls = read_script("job.sh", "job.sh", Files()).calls
    words = [[None if isinstance(word, Unknown) else word.text for word in call.words] for call in calls]
    return [call[call.index("torchrun") + 1 :] for call in words if "torchrun" in call]


def passed_by_bash():
    if not os.path.exists("bin"):
        write("bin/torchrun", '#!/bin/sh\nfor word; do printf "%s\\0" "$word"; done; printf "\\1"\n')
        write("bin/srun", '#!/bin/sh\nexec "$@"\n')
        for name in ("torchrun", "srun"):
            Path("bin", name).chmod(0o755)
    path = f"{os.path.abspath('bin')}:{os.environ['PATH']}"
    done = subprocess.run(["bash", "-f", "job.sh"], env={"PATH": path}, capture_output=True, text=True, timeout=60)
    return [call.split("\0")[:-1] for call in done.stdout.split("\1")[:-1]], done.stderr


TEXTS, NUMBERS, ARRAYS = (st.sampled_from(names) for names in (["A", "B", "C_1"], ["N", "M"], ["ARGS", "MORE"]))
PLAIN = st.text("ab-_=./,:1+@%", min_size=1, max_size=6) | st.sampled_from(["--lr", "--tp=2", "done", "in", "x.yaml"])
EXPRESSIONS = st.recursive(
    st.integers(0, 99).map(str) | NUMBERS | NUMBERS.map("${}".format) | st.sampled_from(["010", "0x1f", "2**62"]),
    lambda inner: (
        st.tuples(inner, st.sampled_from(["+", " - ", "*", " < ", "==", "&&", "|", "^"]), inner).map("".join)
        | st.tuples(inner, st.sampled_from(["/", "%"]), st.sampled_from(["3", "-4", "8"])).map("".join)
        | st.tuples(inner, inner, inner).map(lambda parts: "({} ? {} : {})".format(*parts))
        | st.tuples(st.sampled_from(["", "-", "!"]), inner).map(lambda parts: "{}({})".format(*parts))
    ),
    max_leaves=4,
)
FORMS = [
    "${X}",
    "${#X}",
    "${X^^}",
    "${X:1}",
    "${X:1:2}",
    "${X%.*}",
    "${X##*/}",
    "${X#a}",
    "${X//a/b c}",
    "${X/-}",
    "$X/",
]


def expansions(inner):
    return (
        st.tuples(TEXTS, st.sampled_from(FORMS)).map(lambda pair: pair[1].replace("X", pair[0]))
        | st.tuples(TEXTS, st.sampled_from([":-", "-", ":+", "+"]), inner).map(lambda parts: "${{{}{}{}}}".format(*parts))
        | inner.map("${{OUTSIDE:-{}}}".format)
        | st.tuples(ARRAYS, st.sampled_from(["${X[@]}", "${X[*]}", "${X[0]}", "${X[7]}", "${#X[@]}", "${X[@]:1}"])).map(lambda pair: pair[1].replace("X", pair[0]))
        | EXPRESSIONS.map("$(({}))".format)
    )  # fmt: skip


EXPANSIONS = expansions(PLAIN | st.sampled_from(["a b", "", "${B}", "${N} x"]))
IN_QUOTES = st.lists(
    PLAIN | EXPANSIONS | st.sampled_from([" ", "'", '\\"', "\\$", "\\a", "\n  ", "\\\n", "#", "("]), max_size=3
)
PARTS = (
    PLAIN
    | EXPANSIONS
    | IN_QUOTES.map(lambda parts: '"' + "".join(parts) + '"')
    | st.text('a $"\\#;{', max_size=4).map("'{}'".format)
    | st.sampled_from(["\\ ", "\\#", "a\\\nb", "$'a\\tb'", "${MORE[@]:-a b}"])
)
WORDS = st.lists(PARTS, min_size=1, max_size=3).map("".join)
GAPS = st.sampled_from([" ", "\t", " \\\n    ", " `# why` \\\n  "])
ARGUMENTS = st.lists(st.tuples(GAPS, WORDS).map("".join), max_size=4).map("".join)
SIMPLE = st.one_of(
    st.tuples(st.sampled_from(["", "export ", "declare "]), TEXTS, st.sampled_from(["=", "+="]), WORDS).map("".join),
    st.tuples(NUMBERS, EXPRESSIONS).map(lambda pair: "{}=$(({}))".format(*pair)),
    st.tuples(ARRAYS, st.sampled_from(["=(", "+=("]), st.lists(WORDS, max_size=3), st.sampled_from([" ", "\n", " # why\n"])).map(lambda parts: parts[0] + parts[1] + parts[3].join(parts[2]) + ")"),
    TEXTS.map("unset {}".format),
    st.tuples(st.sampled_from(["torchrun", "X=1 torchrun", "srun torchrun", "wrapped"]), ARGUMENTS, st.sampled_from(["", " 2>errors", " </dev/null"])).map("".join),
    st.sampled_from(['eval "torchrun $N \'a b\' \\$M"', "srun bash -c \"Z=$N; torchrun \\$Z '$M'\""]),
)  # fmt: skip
CONDITIONS = st.sampled_from(['[ "$A" = a ]', "[[ $B == *a* ]]", '[ -z "$C_1" ]', "[ $N -gt 3 ]", "(( M % 2 ))", "! [[ -n $A && $N != 4 ]]"])  # fmt: skip
STATEMENTS = st.one_of(
    SIMPLE,
    SIMPLE,
    st.tuples(CONDITIONS, SIMPLE, SIMPLE).map(lambda parts: "if {}; then\n{}\nelse\n{}\nfi".format(*parts)),
    st.tuples(CONDITIONS, SIMPLE).map(lambda parts: "{} && {}".format(*parts)),
    st.tuples(SIMPLE, SIMPLE).map(lambda parts: 'case "$A" in\n a*|b) {} ;;\n *) {} ;;\nesac'.format(*parts)),
    SIMPLE.map("( {} )".format),
)
START = 'A=a; B="b  a/c.d"; C_1=; N=4; M=7; ARGS=(--x "y z"); MORE=()\nwrapped() { local A=1; torchrun "$A" "$@"; }\n'


@needs_bash
@settings(max_examples=int(os.environ.get("SCRIPTS", 150)))
@given(st.lists(STATEMENTS, max_size=5), ARGUMENTS)
def test_the_words_are_those_that_bash_passes(statements, last):
    ours = read(START + "\n".join([*statements, f"torchrun{last}"]) + "\n")
    theirs, errors = passed_by_bash()
    assert errors == ""
    assert ours == theirs


@needs_bash
def test_each_word_of_a_script_with_jumps_and_declarations_is_bashs_or_unknown():
    random_scripts.prepare_folder()
    tally = random_scripts.compare_words(range(70))
    assert tally.wrong == []
    # Some of the conditions cannot be known. Giving up on every word would pass the first assertion too.
    assert tally.words > 500 and tally.known > 0.7 * tally.words


@needs_bash
def test_a_damaged_script_is_refused_if_bash_refuses_it():
    random_scripts.prepare_folder()
    tally = random_scripts.compare_syntax(range(100))
    assert tally.wrong == []
    assert 20 < tally.refused < 80
