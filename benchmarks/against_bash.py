"""Compares the reader of scripts with bash, on random scripts.

    python benchmarks/against_bash.py [--first-seed N] [--scripts N]

Each word that is read must be the one that bash passes, or unknown. A damaged script must be refused if `bash -n`
refuses it, and only then.
"""

import argparse
import os
import runpy
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--scripts", type=int, default=2000)
    options = parser.parse_args()
    runpy.run_path(str(ROOT / "run.py"))["load_checkout"]()
    sys.path.insert(0, str(ROOT / "tests/support"))
    import random_scripts

    seeds = range(options.first_seed, options.first_seed + options.scripts)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        random_scripts.prepare_folder()
        words, syntax = random_scripts.compare_words(seeds), random_scripts.compare_syntax(seeds)
        os.chdir(ROOT)

    print(f"words: {len(words.wrong)} of {words.scripts} scripts have a wrong word, a wrong variable or a lost call")
    print(f"  {words.known} of {words.words} words are known ({words.known / words.words:.0%})")
    print(f"syntax: {len(syntax.wrong)} of {syntax.scripts} verdicts differ; bash refuses {syntax.refused}")
    for difference in [*words.wrong[:20], *syntax.wrong[:20]]:
        print("  seed", difference)
    return int(bool(words.wrong or syntax.wrong))


if __name__ == "__main__":
    sys.exit(main())
