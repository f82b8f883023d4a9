"""A script's mistakes, their places, the limits, and secrets."""
# ruff: noqa: E501

import codecs
import contextlib
import random
from pathlib import Path

import pytest

import random_scripts
from helpers import refusal
from runcard import ConfigError
from runcard.problems import Severity
from runcard.sources import limits
from script_words import calls_of_show, read, rows, shown


def marked(origin):
    """The text that an origin covers."""
    line, column, end_line, end_column = origin.value
    lines = Path(origin.source).read_text().split("\n")[line - 1 : end_line]
    lines[-1] = lines[-1][:end_column]
    return "\n".join(lines)[column:]


@pytest.mark.parametrize(
    ("text", "message"),
    rows(r"""
        :¶whle true; do echo; done => 2: bash cannot read this line, since do cannot stand here
        if [ $1 ]; then¶  x¶¶y¶ => 1: this if has no fi
        if x; then¶ y¶done => 1: this if has no fi
        if x¶ => 1: this if has no then
        if x; then => 1: this if has no fi
        if x; then¶fi => 2: bash cannot read this line, since fi cannot stand here
        if x; do y; fi => 1: bash cannot read this line, since do cannot stand here
        while x¶do y => 2: this do has no done
        for x in a => 1: this for has no do
        for x¶; do y; done => 2: bash cannot read this line, since ; cannot stand here
        for ((a; b)); do y; done => 1: this for needs three expressions, with ; between them
        case x in¶a) y => 1: this case has no esac
        case x in a) y¶b) z;; esac => 2: bash cannot read this line, since ) cannot stand here
        { x } => 1: this { has no }
        x¶(y => 2: this ( has no )
        x $(y¶ => 1: this ( has no )
        x $(if) => 1: bash cannot read this line, since ) cannot stand here
        x¶show "a¶b¶ => 2: this " is never closed
        x 'a => 1: this ' is never closed
        x `a => 1: this ` is never closed
        x ${a => 1: this { is never closed
        x[a b => 1: this [ is never closed
        X=(a¶ => 1: this ( is never closed
        X=(a¶; b) => 2: an array cannot hold a bare ;
        x¶done => 2: this done closes nothing
        x¶y | | z => 2: bash cannot read this line, since | cannot stand here
        x | ! y => 1: bash cannot read this line, since ! cannot stand here
        x &&¶¶ => 1: the script ends in the middle of this command
        x ;; => 1: bash cannot read this line, since ;; cannot stand here
        x >¶y => 1: > is not followed by a file
        x > 2>y => 1: > is not followed by a file
        rates= (1 2) => 1: bash cannot read this line; an array is written NAME=(a b), with no blank
        x a=(1 2) => 1: bash cannot read this line; put quotes around the ( )
        print(x) => 1: bash cannot read this line, since ( cannot stand here
        a b() { x; } => 1: bash cannot read this line, since ( cannot stand here
        A=1 b() { x; } => 1: bash cannot read this line, since ( cannot stand here
        >x b() { x; } => 1: bash cannot read this line, since ( cannot stand here
        f() x => 1: bash cannot read this line, which has a word where none can stand
        (x) y => 1: bash cannot read this line, which has a word where none can stand
        for¶ => 1: bash cannot read this line, which ends too early
        [[ a b ]] => 1: bash cannot read this line, which has a word where none can stand
        [[ -n ]] => 1: bash cannot read this line, since ]] cannot stand here
        [[ a => 1: this [[ has no ]]
        [ -d x ] && exit¶notes ( => 2: bash cannot read this line, since ( cannot stand here
        if true; then exit; fi¶x¶notes ( => 3: bash cannot read this line, since ( cannot stand here
        exit; notes ( => 1: bash cannot read this line, since ( cannot stand here
    """),
)
def test_a_syntax_error(text, message):
    with pytest.raises(ConfigError) as caught:
        read(text)
    (problem,) = caught.value.problems
    assert (problem.code, str(problem)) == ("bad-syntax", f"job.sh:{message}")
    assert marked(problem.origin)


@pytest.mark.parametrize(
    "text",
    rows(r"""
        show a¶exit 0¶It's only notes (from here on =>
        show a 2>&1>x {fd}>y <<<z 3<&- &>>w =>
        A=$(case x in x) y;; esac); B=$(); C=$(cat <<END¶)¶END); show a =>
        cat <<END | tee x¶show no¶END)¶END¶show a =>
        show a; cat <<END¶show no =>
        : "${A//'"'/}" "it's" "(" ${B:-{} @(a|b) x[; show a =>
        declare -a X=(1); eval Y=(1); f() if x; then y; fi; function g (x); x |& y; x |¶y; show a =>
        if (x) then { y; } fi; while x; do if y; then z; fi done; show a =>
    """),
)
def test_what_bash_takes_is_read(text):
    assert shown(text[0]) == "a"


@pytest.mark.parametrize(("text", "covered"), [("x 'a b", "'"), ("X=(a; b)", ";"), ("x $(y", "("), ("ab &&\n", "&")])
def test_a_syntax_error_covers_its_cause(text, covered):
    with pytest.raises(ConfigError) as caught:
        read(text)
    assert marked(caught.value.problems[0].origin) == covered


def test_a_script_for_another_shell_is_said_to_be_read_as_bash():
    script = read("#!/usr/bin/env zsh\nshow a\n")
    assert script.assumptions == ["job.sh:1 names zsh, but the script was read as bash would read it"]
    for first_line in ("#!/usr/bin/env -S bash -e", "#! /bin/sh"):
        assert read(f"{first_line}\nshow a\n").assumptions == []


@pytest.mark.parametrize(
    ("data", "start"),
    [
        (b"#!/bin/bash\r\nshow a\r\n", "job.sh:1: its lines end as on Windows"),
        (b"#!/bin/bash\n\nshow a\r\n", "job.sh:3: its lines end as on Windows"),
        (codecs.BOM_UTF8 + b"#!/bin/bash\n#SBATCH -N 1\nshow a", "job.sh:1: it starts with a byte-order mark"),
        (codecs.BOM_UTF16_BE + "show a".encode("utf-16-be"), "job.sh:1: it is saved as UTF-16,"),
        ("show a".encode("utf-16"), "job.sh:1: it is saved as UTF-16,"),
        ("show a".encode("utf-32"), "job.sh:1: it is saved as UTF-32,"),
        ("show a".encode("utf-16-le"), "job.sh:1: it is saved as UTF-16LE"),
        ("show a".encode("utf-16-be"), "job.sh:1: it is saved as UTF-16BE"),
    ],
)
def test_bytes_that_bash_fails_on(data, start):
    (problem,) = read(data).problems
    assert str(problem).startswith(start) and (problem.code, problem.severity) == ("bad-syntax", Severity.BLOCKS)
    assert shown(data) == "a"


def test_another_encoding_does_no_harm_in_a_comment():
    data = "# café\nshow a café\n".encode("latin-1")
    assert (read(data).problems, shown(data)) == ([], "a|?")
    with pytest.raises(ConfigError, match="job.sh:1: this is a binary file"):
        read(b"\x7fELF\x02\x01\0\0")


@pytest.mark.parametrize(
    ("text", "line", "flag", "covered"),
    [
        ("show a.py \\\n  # --lr 1 \\\n  --steps 2\n", 3, "--steps", "--steps"),
        ("show a.py \\ \n  --steps=2\n", 2, "--steps", "--steps=2"),
        ("show\n +trainer.epochs=2", 2, "+trainer.epochs", "+trainer.epochs=2"),
        ("A='--lr 1'\nfor x in 1 2; do B=$x; $A; done", 1, "--lr", "--lr"),
        ("HF_TOKEN=s3cret\n--hub_token=$HF_TOKEN", 2, "--hub_token", "--hub_token=$HF_TOKEN"),
        ("HF_TOKEN=--s3cret\n$HF_TOKEN", 1, "***", "--s3cret"),
    ],
)
def test_a_flag_that_has_lost_its_command(text, line, flag, covered):
    script = read(text)
    (problem,) = script.problems
    assert str(problem).startswith(f"job.sh:{line}: {flag} would be run as a command")
    assert (problem.code, marked(problem.origin)) == ("stray-flag", covered)
    assert all(call.words[0].text == "show" for call in script.calls)


def test_check_reports_the_readers_problems():
    Path("job.sh").write_text("torchrun a.py \\ \n  --steps 2\n")
    assert "job.sh:2: --steps would be run as a command" in refusal("check", "job.sh")
    Path("job.sh").write_text("whle true; do echo; done\n")
    assert "job.sh:1: bash cannot read this line" in refusal("check", "job.sh")


@pytest.mark.parametrize(
    "text",
    rows(r"""
        show¶ --hub_token=s3cret =>
        show¶ --api-key s3cret =>
        show --hub_token "$(echo s3cret)" --api-key=`echo s3cret` model.hf_token=$(echo s3cret) --token {s3cret,a} =>
        HF_TOKEN=$(echo s3cret); export API_KEY=$(echo s3cret); A=$HF_TOKEN; show $A $((API_KEY)) =>
        show $(login --hub-token s3cret) $(HF_TOKEN=s3cret login) $(curl -d '{"api_key": "s3cret"}') =>
        show ${HF_TOKEN:+s3cret}x{a,b} ${API_KEY-s3cret}{a,b} =>
        N=1; source absent --password s3cret; show $N ${M:-1} =>
        #!/bin/bash¶#SBATCH --export=A=1, HF_TOKEN=s3cret¶#SBATCH --export=HF_TOKEN= s3cret¶show =>
    """),
)
def test_no_message_quotes_a_secret(text):
    script = read(text[0])
    words = [word for call in script.calls for word in (*call.words, *call.environment.values())]
    said = [*map(str, script.problems), *script.assumptions, *(getattr(word, "cause", "") for word in words)]
    assert any(said) and "s3cret" not in " ".join(said)


def test_what_is_no_secret_is_quoted():
    (call,) = read('show --pad_token $(a b) $(cat "$HF_TOKEN" | c) --hub_token=x $(d) --token $(e)').calls
    causes = [getattr(word, "cause", "") for word in call.words[2:]]
    assert causes == ["$(a b)", '$(cat "$HF_TOKEN" | c)', "", "$(d)", "", "the value of token"]


@pytest.mark.parametrize(
    ("text", "covered"),
    rows(r"""
        show a "b c" 'd' e\ f "" $'g' h\¶ i => a|"b c"|'d'|e\ f|""|$'g'|h|i
        show "a¶b" \$a $U "$(x)" $((1 + 2)) {a,b} => "a¶b"|\$a|$U|"$(x)"|$((1 + 2))|{a,b}
        A="1"; B=$A; E=¶show $A "$B" --x=$A $A/x ${E}y ${A%1}z => "1"|"1"|--x=$A|$A/x|${E}y|${A%1}z
        A=${U:-4}; N=$((2 * 2))¶show $A --x=${U:-5} $N => 4|--x=${U:-5}|$((2 * 2))
        X=(--lr "1e-5"¶ 'a b')¶show "${X[@]}" "${X[*]}" => --lr|"1e-5"|'a b'|"${X[*]}"
        T=2; A="--a 1¶ --tp=$T $T"; A="$A --b"¶show $A => --a|1|--tp=$T|2|--b
        A=a; A+=b; [ -d x ] && B=1¶show $A "$B" => $A|"$B"
        f() { show "$1"; }; f 'a b' => 'a b'
        N=2; eval "show  a 'b c' $N" d; => a|'b c'|2|d
        bash -c 'A=1; show $A "x y" z$U' => 1|"x y"|z$U
        eval show '"a' 'b"' => '"a'
        export "A=1 2"; show $A => 1|2
        #!/bin/bash¶#SBATCH --nodes=2¶show $SLURM_NNODES => 2
    """),
)
def test_a_word_is_covered_where_it_was_written(text, covered):
    (call,) = calls_of_show(read(text))
    assert "|".join(marked(word.origin) for word in call.words[1:]) == covered
    assert all((word.origin.line, word.origin.column) == word.origin.value[:2] for word in call.words)


def test_a_call_and_its_variables_have_places():
    first, second = read("export A='1'; read B; export B\nC= show\nA=2 show").calls
    assert (first.origin.line, marked(first.origin)) == (2, "C=")
    assert [marked(value.origin) for value in first.environment.values()] == ["'1'", "C=", ""]
    assert first.environment["C"].origin.column == 2
    assert marked(second.environment["A"].origin) == "2"


@pytest.mark.parametrize(
    "text",
    [
        "A=x\n" + "A=$A$A\n" * 60,
        "A=(x)\n" + 'A+=("${A[@]}")\n' * 60,
        "A=aa\n" + "A=${A//a/$A}\n" * 60,
        "A='x '\n" + "A=${A// / x x }\n" * 9 + "show $A",
        "f0() { :; }\n" + "".join(f"f{n + 1}() {{ f{n}; f{n}; }}\n" for n in range(30)) + "f30",
        "A0=1\n" + "".join(f"A{n + 1}=A{n}+A{n}\n" for n in range(20)) + "((A20))",
        "".join(f"A{n}=1\n" for n in range(400)) + "if x; then :; fi\n" * 200,
        "echo " + "$(" * 500 + ")" * 500,
        "echo " + "${A:-" * 101 + "}" * 101,
        "if x; then " * 500 + ":" + "; fi" * 500,
        "[[ " + "! " * 5000 + "a ]]",
        'A=\'eval "$A"\'; eval "$A"',
        "".join(f"f{n + 1}() {{ f{n}; }}\n" for n in range(51)) + "f51",
        "#SBATCH" + " -H" * 500,
        "f() { " + "a " * 6000 + "; }",
        "source big",
    ],
    ids=range(16),
)
def test_the_limits_hold(text, monkeypatch):
    # The real limits are the same but larger, and take seconds to reach.
    monkeypatch.setattr(limits, "VALUES", 5000)
    monkeypatch.setattr(limits, "CHARACTERS", 1_000_000)
    Path("big").write_text("#" * 1_000_001)
    with pytest.raises(ConfigError) as caught:
        read(text)
    assert caught.value.problems[0].code == "over-limit"


MANY_VARIABLES = "".join(f"A{number}=1\n" for number in range(200))
MANY_ELEMENTS = "X=(" + "a " * 200 + ")\n"


@pytest.mark.parametrize(
    ("start", "line"),
    [
        (MANY_VARIABLES, "show"),
        (MANY_VARIABLES, "(:)"),
        (MANY_VARIABLES, ". absent"),
        (MANY_VARIABLES, ". ~/.bashrc"),
        (MANY_ELEMENTS, "X[0]=a"),
        (MANY_ELEMENTS, "X+=()"),
        ("A=" + "''" * 200 + "\n", "A+="),
        ("".join(f": >{number}\n" for number in range(200)), ": >0"),
        ("".join(f": >{number}\n" for number in range(200)), "(:)"),
        ("".join(f"f{number}() {{ :; }}\n" for number in range(200)), "f() { :; }"),
        ("A='" + "a " * 200 + "'\n", ": $A"),
    ],
    ids=range(11),
)
def test_work_that_grows_with_the_script_counts_against_the_limits(start, line, monkeypatch):
    spent = []
    monkeypatch.setattr(limits.Budget, "spend", lambda budget, values, characters, origin: spent.append(values))

    def cost(text):
        spent.clear()
        read(text)
        return sum(spent)

    assert cost(start + line) - cost(start) >= cost(line) + 9


def test_a_limit_is_blamed_on_the_statement_that_reaches_it(monkeypatch):
    monkeypatch.setattr(limits, "CHARACTERS", 100)
    with pytest.raises(ConfigError, match="job.sh:3: more than"):
        read("A=0123456789\n\nB=$A$A$A$A$A$A$A$A\n")


@pytest.mark.parametrize(("opener", "closer"), [("$(", ")"), ("${A:-", "}"), ("{ ", "\n}")])
def test_nesting_is_refused_from_the_same_depth_on_as_in_a_config(opener, closer):
    assert read(f"if false; then {opener * 99}:{closer * 99}; fi").problems == []
    with pytest.raises(ConfigError, match="nested more than 100 levels deep"):
        read(f"if false; then {opener * 100}:{closer * 100}; fi")


def test_what_is_long_but_not_deep_is_read():
    assert shown("{ : ${A:-$(:)}; }\n" * 150 + "true && " * 150 + "show $((" + "1+" * 150 + "0))") == "150"
    assert shown("show $((" + "-" * 150 + "1))") == "?"


def test_no_text_crashes_the_reader():
    parts = [*random_scripts.STRAY_TOKENS.split(), *random_scripts.EXPANSIONS.replace("%", "").split(), " ", " ", "\n"]
    parts += ["show ", "eval ", "export ", "bash -c ", "cat >x <<E\n", "#SBATCH -", "source ", "srun -", "\0", "é", "]"]
    chooser, scripts_read = random.Random(0), 0
    for _ in range(400):
        with contextlib.suppress(ConfigError):
            read("".join(chooser.choices(parts, k=chooser.randint(1, 8))))
            scripts_read += 1
    assert scripts_read > 80
