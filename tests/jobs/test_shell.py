"""Reading a script gives the words that bash would pass, and runs nothing."""
# ruff: noqa: E501

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import refusal, run, spawn, write
from runcard import ConfigError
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


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("torchrun a $1 $(date) `date` $HOME/x b", ["a", None, None, None, None, "b"]),
        ("N=$(nproc); torchrun $((N * 2)) ${N:-8} ${1:-4}", [None, None, "4"]),
        ('if [ -f x ]; then A=1; B=3; else A=2; B=3; fi; torchrun $A $B', [None, "3"]),
        ('X=(a b); [ "$1" ] && X+=(c); torchrun "${X[@]}"', ["a", "b", None]),
        ('X="a b"; if [ "$1" ]; then X="$X c"; fi; torchrun $X', ["a", "b", None]),
        ('X="a b"; if [ "$1" ]; then X="${X}c"; fi; torchrun $X', ["a", None]),
        ('A=1; if [ $# -lt 2 ]; then A=2; exit 1; fi; torchrun $A', ["1"]),
        ("A=1; B=1; for x in 1 2; do torchrun $x $A $B; A=2; done", [None, None, "1"]),
        ("A=1; while read -r B; do C=$A; A=2; done < f; torchrun $A $B", [None, None]),
        ('A=1; case $1 in x) A=2;; esac; torchrun $A', [None]),
        ("A=1; echo | A=2; A=3 & torchrun $A {a,b}", ["1", None]),
        ("f() { f; }; f; exit; torchrun a", None),
        ("#SBATCH -N 2\n#SBATCH --gres=gpu:a100:4 --ntasks-per-node=4\ntorchrun $SLURM_NNODES $SLURM_GPUS_ON_NODE $SLURM_NTASKS ${SLURM_JOB_ID:-0}", ["2", "4", "8", None]),
        ("cat <<END | tee x\ntorchrun no\nEND\ntorchrun yes \\", ["yes"]),
    ],
)  # fmt: skip
def test_what_only_running_could_tell(text, words):
    assert read(text) == ([words] if words else [])


def test_a_script_that_is_sourced_or_started_is_followed():
    write("sizes.sh", "TP=2\n")
    write("inner.sh", 'torchrun "$1" $TP ${PP:-1}\nsource inner.sh\n')
    assert read("source sizes.sh; export TP; PP=4; srun bash inner.sh a") == [["a", "2", "1"]]


def test_nothing_in_a_script_runs():
    write("other.sh", "touch ran\n")
    write("train.py", "open('ran', 'w')\n")
    write("job.sh", """
        touch ran; A=$(touch ran); B=`touch ran`; : > ran; cat <(touch ran); eval "touch ran"; source other.sh
        bash -c 'touch ran'; N='x[$(touch ran)]'; echo $((N)) ${C:=$(touch ran)}; trap 'touch ran' EXIT
        cat > ran <<END
        $(touch ran)
        END
        python train.py; torchrun --nproc_per_node 2 train.py --x "$A"
    """)  # fmt: skip
    for command in (["check"], ["explain"], ["--config"], ["launch", "--dry-run"]):
        assert spawn(*command, "job.sh").status == 0
    assert not os.path.exists("ran")


@pytest.mark.parametrize(
    "text",
    [
        "A=x\n" + "A=$A$A\n" * 60,
        "A=(x)\n" + 'A+=("${A[@]}")\n' * 60,
        "A=aa\n" + "A=${A//a/$A}\n" * 60,
        "f0() { :; }\n" + "".join(f"f{n + 1}() {{ f{n}; f{n}; }}\n" for n in range(30)) + "f30",
        "echo " + "$(" * 500 + ")" * 500,
        "if x; then " * 500 + ":" + "; fi" * 500,
        'A=\'eval "$A"\'; eval "$A"',
    ],
    ids=range(7),
)
def test_the_limits_hold(text):
    with pytest.raises(ConfigError) as caught:
        read(text)
    assert caught.value.problems[0].code == "over-limit"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("if [ $1 ]; then\n  x\n\ny\n", "job.sh:1: this if has no fi"),
        ('x\ntorchrun "a\nb\n', 'job.sh:2: this " is never closed'),
        ("x\ndone\n", "job.sh:2: this done closes nothing"),
        ("x\ny | | z\n", "job.sh:2: bash cannot read this line"),
        ("torchrun a.py \\\n  # --lr 1 \\\n  --steps 2\n", "job.sh:3: --steps would be run as a command"),
        ("torchrun a.py \\ \n  --steps 2\n", "job.sh:2: --steps would be run as a command"),
        ("#!/bin/bash\r\ntorchrun a.py\r\n", "job.sh:1: its lines end as on Windows"),
        ("#SBATCH --nodse=2\n", "job.sh:1: sbatch has no --nodse; did you mean --nodes?"),
        ("#SBATCH --nodes=$N\n", 'job.sh:1: sbatch cannot use "$N" for --nodes; it fills in no variables'),
        ("#SBATCH --time=2h\n", 'job.sh:1: sbatch cannot use "2h" for --time'),
    ],
)
def test_a_mistake_of_the_shell(text, message):
    Path("job.sh").write_bytes(text.encode())
    assert message in refusal("check", "job.sh")


def test_a_directive_after_a_command_is_lost():
    write("job.sh", "#SBATCH --nodes=1\nset -e\n#SBATCH --gpus=8\n")
    assert (
        "job.sh:3: sbatch does not read this line, since it follows the command at line 2" in run("check", "job.sh").err
    )
