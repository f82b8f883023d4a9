"""The accelerate file that a file for the command `trl` names."""

from __future__ import annotations

from ...rules.rule import UnknownError
from ...sources.nodes import Argument
from ..tables.view import View


def accelerate_file(view: View) -> View | None:
    """None in a script, whose reader has found that file already."""
    if view.context.job or not view["accelerate_config"]:
        return None
    from ..whole.accelerate_options import accelerate_part
    from ..whole.options import Options
    from ..whole.parts import Parts
    from ..whole.places import Places

    origin = view.entries["accelerate_config"].node.origin
    options = Options("accelerate", [Argument(word, origin) for word in ("--config_file", view["accelerate_config"])])
    part = accelerate_part(options, Parts(view.files, Places(), view.system.releases), origin, is_trls=True)
    if part.view is None:
        raise UnknownError("accelerate's file", part.why_not or "accelerate's file has a problem")
    return part.view
