"""Runs in a release's own environment: judges each file that is named on standard input."""

import contextlib
import importlib
import io
import json
import logging
import os
import sys
import warnings


def verdict(judge, path, devices):
    """`unknown` is for what says nothing about the file: a missing package, device or other file."""
    variables, said = dict(os.environ), io.StringIO()
    try:
        with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
            return {"dropped": sorted(judge.judge(path, devices))}
    except (ImportError, OSError) as error:
        return {"unknown": repr(error)[:300]}
    except SystemExit:
        return {"refused": said.getvalue().strip().rpartition("error: ")[2][:300]}
    except Exception as error:
        text = " ".join(f"{type(error).__name__}: {error}".split())
        needs_more = any(words in text for words in getattr(judge, "NEEDS_MORE", ()))
        return {"unknown" if needs_more else "refused": text[:300]}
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
