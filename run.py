"""The `runcard` command, from this checkout: python run.py --config base.yaml --model.hidden_size 4096"""

import importlib
import importlib.util
import os
import sys

ROOT = os.path.dirname(os.path.realpath(__file__))


def load_checkout() -> None:
    """Make `import runcard` mean this checkout, whether or not a copy is installed."""
    for name, folder in (("runcard", "utils"), ("runcard.configs", "configs")):
        spec = importlib.util.spec_from_file_location(name, os.path.join(ROOT, folder, "__init__.py"))
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])


if __name__ == "__main__":
    if sys.path[0] == ROOT:
        del sys.path[0]  # Our utils/ must not shadow the one that a --schema file imports.
    load_checkout()
    sys.exit(importlib.import_module("runcard.cli.main").main())
