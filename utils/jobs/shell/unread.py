"""What becomes of the variables when a script runs code that cannot be read.

Most such code is there to set variables, as a missing `site.conf` is, so they are all unknown after it. Code that
prepares an environment, such as `~/.bashrc`, is assumed to leave the script's own variables alone. Wherever a value
rests on that, the script's assumptions say so. No such code is taken to leave IFS or the script's arguments changed.
"""

from __future__ import annotations

import re

from .invocation import ShellInvocation
from .variables import SHELLS_OWN, Variable

# These files belong to the machine that runs the job, so they are not read even if this machine has them too.
ENVIRONMENT_FILE = re.compile(
    r"(?:^|/)(?:activate|\.bashrc|\.bash_profile|\.profile|\.zshrc|conda\.sh|mamba\.sh|\.cargo/env|init/(?:ba)?sh"
    r"|spack/setup-env\.sh)$|^/etc/|/etc/profile"
)
# These tools print the code that activates them or one of their environments.
ENVIRONMENT_HOOK = r"\b(?:conda|(?:micro)?mamba|pixi|pyenv|spack|brew|modulecmd|lmod)\b.*\b(?:shell|hook|init|load)"


def forget_variables(invocation: ShellInvocation) -> None:
    """Make all the variables unknown, except Slurm's, which describe the job and are assumed to stay."""
    state, code = invocation.shell.state, invocation.description
    invocation.shell.reading.pay_for(len(state.variables))
    state.unread_code = tuple(dict.fromkeys([*state.unread_code, code]))
    for name, variable in state.variables.items():
        if name.startswith("SLURM_"):
            state.variables[name] = _assumed_past(variable, code)
        elif name not in SHELLS_OWN:
            state.variables[name] = variable.forgotten(name, code)


def assume_variables_stay(invocation: ShellInvocation) -> None:
    """Keep all the variables, and mark those of the script as resting on an assumption."""
    state, code = invocation.shell.state, invocation.description
    invocation.shell.reading.pay_for(len(state.variables))
    for name, variable in state.variables.items():
        if name not in SHELLS_OWN and not name.startswith("SLURM_"):
            state.variables[name] = _assumed_past(variable, code)


def _assumed_past(variable: Variable, code: str) -> Variable:
    return variable._replace(assumed_past=tuple(dict.fromkeys([*variable.assumed_past, code])))
