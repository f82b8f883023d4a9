"""Compare `plan` with one real training step of a small model of each family, as tools/record_models.py recorded it."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RECORDED = json.loads((ROOT / "tests/fixtures/models.json").read_text())


def planned(config: dict[str, object], precision: str) -> dict[str, int]:
    flags = [f"--precision={precision}", "--training={}", "--format=json"]
    flags += [f"--sequence_length={RECORDED['sequence']}", f"--micro_batch_size={RECORDED['batch']}"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        printed = subprocess.check_output([sys.executable, ROOT / "run.py", "plan", "--config", folder, *flags])
    return json.loads(printed)["memory"]


def main() -> None:
    print(f"{RECORDED['made_with']}. The plan's error:")
    print(f"{'':<22}{'weights':>12}{'gradients':>12}{'optimizer':>12}{'activations':>12}")
    for row in RECORDED["memory"]:
        for precision in ("float32", "bfloat16"):
            plan, real = planned(row["config"], precision), row[precision]
            errors = "".join(f"{plan[key] / real[key] - 1:>+12.2%}" for key in real)
            print(f"{row['config']['model_type']:<12}{precision:<10}{errors}")


if __name__ == "__main__":
    main()
