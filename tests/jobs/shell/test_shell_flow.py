"""Branches, loops, functions and declarations. bash runs each script too, in a folder that has `yes` and lacks `no`."""
# ruff: noqa: E501

import pytest

from script_words import assert_read_as, brief, calls_of_show, read, rows, shown

BRANCHES = r"""
    if [ -f x ]; then A=1; B=3; else A=2; B=3; fi; show $A $B => ?|3
    if false; then show a; elif true; then show b; elif true; then show c; else show d; fi => b
    if [ -d no ]; then show a; elif false; then show b; else show c; fi => a // c
    X=(a b); [ "$1" ] && X+=(c); show "${X[@]}" => a|b|?
    X=(a 1 z); [ "$1" ] && X=(a 2 z); show "${X[@]}" => a|?
    X="a b"; if [ "$1" ]; then X="$X c"; fi; show $X "$X" ${X}z $X"" => a|b|?|a b?|a|b?|a|b?
    X="a b"; if [ "$1" ]; then X="${X}c"; fi; show $X => a|?
    X="a b"; if [ "$1" ]; then :; else X="${X}c"; fi; show $X => a|?
    X="a $U b"; [ "$1" ] && X="$X c"; [ "$2" ] && X="$X d"; X="$X e"; show $X => a|?|b|?|e
    X="show a"; [ "$1" ] && X="$X b"; eval "$X" => a|?
    X=a; [ "$1" ] && X=b; X="c$X"; show $X => c?
    X=(a "$U"); [ "$1" ] && X=(a $U); show ${#X[@]} => ?
    X=($U); X=a; [ "$1" ] && X=b; show "${X[@]}" => ?
    [ "$1" ] && A=1; [ "$1" ] || unset B; show "${A:-x}" "${B:-x}" ${C:-x} => ?|?|x
    if [ "$1" ]; then :; else unset A; fi; [ "$1" ] && unset B; show "${A:-x}" "${B:-x}" => ?|?
    [ "$1" ] && export A; show ${A:-x} => x
    A=1; if [ $# -lt 2 ]; then A=2; exit 1; fi; show $A => 1
    A=1; [ -d yes ] && A=2 && show $A; [ -d no ] || { A=3; false; } || show $A => 2 // 3
    A=1; [ -d yes ] && A=2 || show $A; B=1; [ -d no ] || B=2 && show $B => 1 // ?
    true || show a; false && show b; false || true && show c; ! true || show d; ! ! true && show e => c // d // e
    { [ -d no ] && false; } && show a; { [ -d no ] || true; } || show b; if false; then :; fi && show c => c
    if [ -d no ]; then true; else false; fi && show a; if [ -d no ]; then false; else false; fi && show b => a
    A=$(:) || show a; A=`:` || show b; A=$((1)) || show c; >x || show d; echo || show e; printf x || show f => a // b // d
    mkdir x && A=1; cd yes && B=1; if cd no; then C=1; else C=2; fi; N=1; cd no || N=2; show "$C" "$N" "$B" => ?|?|1
    M=0; ! cd yes && M=1; show $M => ?
    A=1; echo | A=2; A=3 & (A=4); coproc A=5; coproc P { A=6; }; show $A => 1
    (true) || show a; (exit 0) || show b; (exit 1) && show c; (exit 256) || show d; true | true || show e; (exit) || show f => e // f
    ([ -d yes ] && exit 1; true) || show a; (exit; show b); show c => a // c
    (cd yes) 2>/dev/null; time { A=1; }; time -p show $A; time; ! ; { B=2; } >x; show $B => 1 // 2
    ((show a) ); show $((: b) ) => a // ?
    command -v show; command; exec >x; exec 2>&1; show b; exit 0; show a => b
    f() { f; }; exit; show a =>
    shopt -u nocasematch; shopt -s extglob; A=a; show $A; shopt -s nocasematch; show $A b => a // ?|b
    A=a; [ -d yes ] || shopt -s lastpipe; show $A => ?
"""
CASES = r"""
    A=1; case $1 in x) A=2;; esac; show $A => ?
    case b in a) show a;; (c|b) show b;; *) show c; esac => b
    case $1 in a) show a;; *) show b;; c) show c;; esac => a // b
    case a in $U|b) show a;; $U|a) show b;; *) show c;; esac => a // b
    case a in a) A=1;& b) show $A;; c) show c;; esac; case a in a) B=2;& esac; show $B => 1 // 2
    case a in a) A=1;;& b) A=2;;& a*) show $A;; *) show c;; esac => 1
    case a in b) ;; esac || show a; case a in a) false;; esac && show b; case a in a) false;;& esac || show c; case a in esac => c
    case ab in "a*") show a;; [^a]*) show b;; [[:alpha:]]) show c;; *a*b*c*) show d;; a?) show e;; esac => b // c // d // e
    case abc in *a*b*) show a;; *) show b;; esac => a
"""
TESTS = r"""
    [ a = a ] && [ a != b ] && [ a == a ] && [ -n a ] && [ -z "" ] && [ a ] && [ ! "" ] && [ ! a = b ] && test a || show no =>
    [ a = b ] || [ a != a ] || [ -n "" ] || [ -z a ] || [ "" ] || [ ] || [ ! -n a ] || [ a || test || [ ! = a ] && show no =>
    [ 1 -eq 1 ] && [ 1 -ne 2 ] && [ 1 -lt 2 ] && [ 1 -le 1 ] && [ 2 -gt -1 ] && [ 1 -ge 1 ] || show no =>
    [ 1 -eq 2 ] || [ 1 -ne 1 ] || [ 1 -lt 1 ] || [ 2 -le 1 ] || [ 1 -gt 1 ] || [ 1 -ge 2 ] && show no =>
    [ 010 -eq 10 ] || show a; [ 1 -eq x ] && show b; [ a = "$U" ] && show c; [ -n *.x ] || show d; [ a b c d ] && show e => a // b // c // d // e
    [ a = b -o a = a ] && [ a = a -a -n a ] && [ a = a -o a = b -a a = b ] || show no; [ a = a -a a = b ] && show no =>
    [ a = a -o = b ] || show a; [ a = a -o -d no ] || show b; [ ! a = b -a -n a ] || show c; [ a = a -o a ] || show d; [ ! -a a ] || show e => a // b // c // d // e
    [[ ab == a* && ab != b* && a != "*" && ! -z a && 1 -lt 2 && a ]] || show no; [[ ab == "a*" || ( a == b ) ]] && show no =>
    [[ a == a || a == b && a == b ]] || show no; [[ ( a == a || a == b ) && a == b ]] && show no; [[ -d no && a == b ]] && show no =>
    [[ a =~ ^(a|b c)$ ]] && show a; [[ a =~ a|b ]] || show b; [[ a < b ]] || show c; [[ -n $U ]] || show d; [[ a == @(a|b) ]] || show e => a // b // c // d // e
    N=1; [[ a == b && $((N++)) == 1 ]]; [[¶a == a¶&& -n a¶]] && show $N => 1
"""
LOOPS = r"""
    A=1; B=1; for x in 1 2; do show $x $A $B; A=2; done => ?|?|1
    A=1; while read -r B; do C=$A; A=2; done <<< x; show $A $B => ?|?
    A=1; B=1; C=1; for x in 1 2 3; do C=$B; B=$A; A=2; done; show $C => ?
    A=a; X=(a); for x in 1 2; do A="$A $x"; X+=($x); done; show $A "${X[@]}" => a|?|a|?
    X=(); for x in 1 2; do X+=(a); done; for x in 1; do X+=(b); done; show "${X[@]}" => ?
    while true; do A=1; break; A=2; done; show $A; while false; do show no; done; until true; do show no; done => 1
    A=0; while true; do A=1; [ -d yes ] && break; A=2; break; done; show $A => ?
    A=0; for x in 1 2; do show $A; A=1; [ -d yes ] && continue; A=0; done => ?
    A=0; while :; do while :; do A=1; break 2; done; A=2; break; done; show $A => 1
    A=0; while :; do while :; do A=1; break; done; A=2; break 9; done; show $A => 2
    A=0; for x in 1; do while :; do continue 2; done; A=2; done; show $A => 0
    A=0; while :; do while :; do A=1; break $1; done; A=2; break; done; show $A => ?
    break && continue && show a; f() { break; A=1; }; while :; do f; break; done; show $A => a // 1
    for ((N = 0; N < 2; N++)); do show $N; done; for ((M = 5; M < 2; M++)) { show no; }; show $M => ? // 5
    for ((;;)); do A=1; break; done; show $A; for x; do :; done; for x¶do :; done; for x in ${B:=2}¶{ :; }; show $B => 1 // 2
    A=1; select A in a; do break; done </dev/null; show "$A" => ?
    for x in 1; do (break); A=1; show $A; done => 1
"""
FUNCTIONS = r"""
    f() { if [ -d yes ]; then N=8; return; fi; N=1; }; f; show $N => ?
    f() { N=8; return; N=1; }; f; show $N; return || show a => 8 // a
    f() { [ -d yes ] && return 1; return 0; }; g() { return 1; }; h() { return 0; }; f && show a; g && show no; h || show no => a
    f() { for x in 1; do N=8; return; done; N=8; }; N=1; f; show $N => 8
    f() { (return); N=2; }; f; show $N; g() { exit; }; g; show no => 2
    function f { show "$@" $#; }; function g() ( show $1 ); h ( )¶{ shift; }; set -- z; f a "b c"; g d; h 1; show $1 => a|b c|2 // d // z
    N=1; f() { [ -d no ] && f; }; f; show $N => ?
    if [ -d yes ]; then f() { N=1; M=3; }; else f() { N=2; M=3; }; fi; f; show $N $M => ?|3
    N=1; [ -d no ] && f() { N=2; }; f; show $N => ?
    f() { N=2; }; N=1; unset -f f; f; show $N; show() { :; }; show no; command show a; builtin command show b => 1 // a // b
    N=1; f() { show $N; }; N=2 f; show $N => 2 // 1
    N=1; f() { local N=2; g; show $N; }; g() { N=3; }; f; show $N => 3 // 1
    N=1; f() { local N; show "a$N"; N=2; local N; show $N; declare M=1; typeset A=1; }; f; show $N ${M:-x} ${A:-x} => a // 2 // 1|x|x
    N=1; f() { [ -d yes ] && return; local N=2; }; f; show $N => 1
    N=1; f() { [ -d yes ] && local N; N=2; }; f; show $N => ?
    N=1; f() { [ -d yes ] || local N; N=2; local N; show "$N"; }; f; show $N => ? // ?
    N=1; f() { [ -d yes ] && local -i N; local N; N=1+1; show $N; }; f => ?
    N=1; f() { if [ -d yes ]; then local N=2; else local N=3; fi; }; f; show $N => 1
    N=1; f() { if [ -d no ]; then local N; else [ -d no ] && local N; fi; N=2; }; f; show $N => ?
    N=1; f() { if [ -d no ]; then local N; else N=3; local N; fi; }; f; show $N => ?
    N=1; f() { local N=$N M=$N; N+=2; show $N $M; }; f => 12|1
    export N=1; f() { local N; show "$N"; N=2; show $N; }; f => ? // 2
    f() { declare -g N=1; export M=2; readonly A=3; }; f; show $N $M $A => 1|2|3
    N=1; f() { local N=2; declare -g N=3; }; f; show $N => ?
    N=1; f() { local N=2; g; show $N; }; g() { unset N; }; f => ?
    N=1; f() { local N=2; g; show $N; }; g() { local N=3; unset N; }; f; show $N => 2 // 1
    N=1; f() { unset N; show $N; }; N=2 f => ?
    f() { declare -x N; }; N=2 f; show $N => ?
    M=1; f() { local N=3; }; N=2 f; show $M => 1
    f() { local N; readonly N; }; N=2 f; show $N => ?
    N=1; f() { local N; g; }; g() { local M; h; }; h() { local A; unset M; }; f; show $N => ?
    N=1; f() { [ -d yes ] && local M; unset M; }; f; show $N => 1
    M=1; N=2 declare N; show $M => ?
    N=1; X=(a); local N=2 X=(b) || show $N "${X[@]}" => 1|?
"""
DECLARATIONS = r"""
    N=1; export N=8 M=$N; show $N $M => 8|1
    A="a b"; export B=$A "C=$A" N; declare "B+=c"; show "$B" "$C" => a bc|a b
    declare -i N=1+1 M; M=N*2; N+=3; show $N $M; declare +i N; N=1+1; show $N => 5|4 // 1+1
    declare -i N; [ -d yes ] && declare -i M; N=U; M=1+1; declare -ia X=(1+1); show $N $M $X => ?|?|?
    declare -u A=a; declare -l B; B=B; declare -A X=([k]=v); show $A $B ${X[k]} => ?|?|?
    declare -a X; declare -a Y=(a b); A=a; declare -a A; show ${#X[@]} "${Y[@]}" $A => 0|a|b|a
    declare -a X="(a b)" Y=$U Z=c; declare A="(a)"; show "$X" "$Y" $Z $A => ?|?|c|(a)
    A=1; declare X=(a) Y=(b) B=2; show $A; declare X=(c) B=${X[0]}; show $B => 1 // ?
    N=1; declare "X[0]=a"; show $N => ?
    N=1; declare -n R=N; show $R $N; R=2; show $N => ?|1 // ?
    N=1; declare -n R=N; export R; show $N => ?
    readonly N=1; export N; readonly N; show $N; N=2¶show $N => 1 // ?
    declare -r N=1; M=1; unset N; show $M => ?
    readonly N=1; M=1; declare -i N; show $M => ?
    readonly N=1; M=1; f() { local N; }; f; show $M => ?
    N=1; declare -p N=2 >x; export -f N=3; declare -F N=4; export 1x; show $N => 1
    N=1; M=1; unset -v N; show "$N" $M; unset "$U"; show $M => |1 // ?
"""


@pytest.mark.parametrize(("text", "expected"), rows(BRANCHES + CASES + TESTS + LOOPS + FUNCTIONS + DECLARATIONS))
def test_flow(text, expected):
    assert_read_as(text, expected)


def test_nothing_runs_after_exec():
    assert shown("exec show a; show b") == "a"


def test_a_case_may_have_many_arms():
    arms = "".join(f"model{number}) N={number};;\n" for number in range(120))
    assert shown(f"case $1 in\n{arms}esac; show $N; case model119 in\n{arms}esac; show $N") == "? // 119"


@pytest.mark.parametrize(
    ("text", "expected"),
    rows(r"""
        A=1; export B=2 C; C=3; export N; X=(a); export X; show => B=2 C=3
        export A=1 B=2 C=3 N=4; unset A; A=1; export -n B; declare +x C; declare -x M=5; show => M=5 N=4
        export A=1; A=2 B=$A show => A=2 B=2
        A=1 :; show =>
        set -a; A=1; set +a; B=2; set -o allexport; C=3; set +o allexport; N=4; set -o errexit; M=5; show => A=1 C=3
        A=1; [ -d yes ] && export A; [ -d yes ] && set -a; B=2; show => A=? B=?
        A=1; [ -d yes ] && export A; export -n A; show =>
        export A=1; f() { local A=2 B=3; local -x C=4; show; }; f => A=2 C=4
        X=(a b); declare -i N; X=c N=1+1 show => N=? X=?
        export -a A; A=1; declare -ax B; B=1; export -a C=1; show => A=1
        A=1; declare -n R=A; R=2; show => A=? R=?
    """),
)
def test_the_variables_that_a_command_is_given(text, expected):
    (call,) = calls_of_show(read(text))
    assert " ".join(f"{name}={brief(value)}" for name, value in call.environment.items()) == expected
