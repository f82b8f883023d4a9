"""Write one resolved file for each valid combination of values, and say why the others were left out."""

from __future__ import annotations

import sys

from ..launch.axes import points_of
from ..launch.sweep import Sweep
from ..output.contents import FORMATS, Contents
from ..problems import ConfigError, counted, has_errors, printable, refusal
from ..resolve.pipeline import apply_policy
from ..sources.command_line import Option
from ..sources.environment import COMMAND_PREFIX, add_environment
from ..sources.flags import FlagNames
from ..systems.registry import formats
from .arguments import INPUTS
from .output import REFUSED, progress, report
from .request import Request

USAGE = "--vary FIELD=A,B,C... --output DIR [--zip]\n[--config FILE]... [--FIELD VALUE]..."
OPTIONS = [
    Option(
        "--vary",
        "A field and its values, which may be a range, as in seed=1..4, or a group's options, as in 'model=*'. "
        "config=A,B takes files. Brackets or quotes keep a comma inside one value.",
        "FIELD=A,B,C",
        repeats=True,
    ),
    Option("--zip", "Pair the first values of all axes, then the second, and so on, instead of combining them."),
    Option("--output", "The folder for the files. A file with other contents is never overwritten.", "DIR"),
    Option("--format", "The default is the usual one of the system.", choices=[*FORMATS, *formats()]),
    Option("--changed", "Write only what differs from the defaults."),
    INPUTS,
]


def run(request: Request) -> int:
    options = request.options
    loader = request.file_layers()
    system, stack = loader.system, loader.stack
    files = len(stack.layers)
    add_environment(stack, COMMAND_PREFIX)
    stack.layers, variables = stack.layers[:files], stack.layers[files:]
    flags = request.flags(stack)
    if not options.vary or not options.output:
        raise refusal("usage", "sweep needs --vary FIELD=A,B,C and --output DIR")
    policy = request.workspace.policy._replace(enforces=True)
    problems, _ = apply_policy(stack.problems, policy, stack.files)
    if has_errors(problems):
        raise ConfigError(problems)
    names = FlagNames(system.schema(), allow_unknown=options.allow_unknown, groups=stack.groups)
    total, points = points_of(options.vary, names, zipped=options.zip)
    sweep = Sweep(loader, variables, flags, policy)
    sweep.write(
        progress(points, total, "point"),
        options.output,
        options.format or system.usual_format,
        Contents(options.changed, options.inputs),
    )
    report(sweep.warnings.values())
    summary = f"{sweep.written:,} of {counted(total, 'config')} written to {printable(options.output, 300)}"
    if sweep.left_out.points:
        summary += f"; {sweep.left_out.points:,} left out as invalid"
    text = "\n".join([*sweep.left_out.lines(), *sweep.clashes.lines(), summary])
    if sweep.clashes.points or not sweep.written:
        print(text, file=sys.stderr)
        return REFUSED
    print(text)
    return 0
