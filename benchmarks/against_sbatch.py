"""Asks sbatch which `#SBATCH` lines it takes, and records its verdicts for the tests.

    python benchmarks/against_sbatch.py [--sbatch PATH] [--plugins FOLDER]

It needs Slurm's client, and no cluster: sbatch judges the directives before it looks for a controller. It is given a
configuration that names only a closed port of localhost, and `--test-only`, so nothing is ever submitted.
"""

import argparse
import os
import socket
import subprocess
import tempfile
from pathlib import Path

VERDICTS = Path(__file__).resolve().parents[1] / "tests/jobs/shell/sbatch_verdicts.txt"
CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost
SlurmctldPort={port}
AuthType=auth/none
SelectType=select/cons_tres
GresTypes=gpu
MessageTimeout=1
PlugStackConfig=/dev/null
NodeName=localhost
PartitionName=test Nodes=localhost Default=YES
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sbatch", default="sbatch")
    parser.add_argument("--plugins", help="Slurm's folder of plugins, if it is not where sbatch expects it")
    options = parser.parse_args()
    cases = [line.split("\t")[-1] for line in VERDICTS.read_text("utf-8").splitlines() if not line.startswith("#")]

    with tempfile.TemporaryDirectory() as folder, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # It holds the port and does not listen.
        configuration, script = Path(folder, "slurm.conf"), Path(folder, "job.sh")
        settings = CONFIGURATION.format(port=closed.getsockname()[1])
        if options.plugins:
            settings += f"PluginDir={options.plugins}\n"
        configuration.write_text(settings)

        def sbatch(*words):
            environment = os.environ | {"SLURM_CONF": str(configuration)}
            return subprocess.run([options.sbatch, *words], env=environment, capture_output=True, text=True, timeout=60)

        lines = [
            f"# The verdicts of sbatch from {sbatch('--version').stdout.strip()}. A pilcrow starts another directive."
        ]
        for case in cases:
            directives = "".join(f"#SBATCH {line}\n" for line in case.split("¶"))
            script.write_text(f"#!/bin/bash\n{directives}true\n", "utf-8")
            verdict = "refused"
            if "Unable to contact slurm controller" in sbatch("--test-only", str(script)).stderr:
                verdict = "taken"
            lines.append(f"{verdict}\t{case}")
    VERDICTS.write_text("\n".join(lines) + "\n", "utf-8")
    print(f"{len(cases)} verdicts, of which {sum(line.startswith('refused') for line in lines)} are refusals")


if __name__ == "__main__":
    main()
