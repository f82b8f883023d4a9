"""Runs in a release's own environment: judges each file that is named on standard input."""

import contextlib
import importlib
import io
import json
import logging
import os
import sys
import traceback
import warnings

NOT_THE_FRAMEWORK = {"__main__", "judges", "frameworks", "pydantic", "pydantic_core", *sys.stdlib_module_names}


def raising_place(error):
    """Return the framework's innermost file and function on the way to an error, as `package/file.py: function`."""
    errors = [error]
    if type(error).__name__ == "ValidationError":  # pydantic keeps a validator's own error inside its own.
        errors.append(error.errors()[0].get("ctx", {}).get("error"))
    place = "validator: itself"
    for one in errors:
        for frame, _ in traceback.walk_tb(getattr(one, "__traceback__", None)):
            module, code = frame.f_globals.get("__name__", "__main__").split("."), frame.f_code
            if module[0] not in NOT_THE_FRAMEWORK and code.co_filename.endswith(".py"):
                depth = len(module) + code.co_filename.endswith("__init__.py")
                file = "/".join(code.co_filename.split(os.sep)[-depth:])
                place = f"{file}: {getattr(code, 'co_qualname', code.co_name)}"
    return place


def verdict(judge, path, devices):
    """`unknown` is for what says nothing about the file: a missing package, device or other file."""
    variables, said = dict(os.environ), io.StringIO()
    try:
        with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
            return {"dropped": sorted(judge.judge(path, devices))}
    except (ImportError, OSError) as error:
        return {"unknown": repr(error)[:300]}
    except SystemExit as error:
        return {"refused": said.getvalue().strip().rpartition("error: ")[2][:300], "place": raising_place(error)}
    except Exception as error:
        text = " ".join(f"{type(error).__name__}: {error}".split())
        needs_more = any(words in text for words in getattr(judge, "NEEDS_MORE", ()))
        return {"unknown" if needs_more else "refused": text[:300], "place": raising_place(error)}
    finally:
        os.environ.clear()
        os.environ.update(variables)


def main():
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Some frameworks print as they are imported.
    judge = importlib.import_module(f"judges.{sys.argv[1]}_judge")
    logging.disable(logging.CRITICAL)
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        print(json.dumps(verdict(judge, *json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    main()
