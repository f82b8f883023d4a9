"""Draw docs/check.svg from what `runcard check` prints on a terminal. A test fails while the picture is out of date."""

import contextlib
import os
import pty
import re
import subprocess
import sys
import tempfile
from html import escape
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Axolotl accepts this file. It drops the misspelt key, and uses no LoRA without an adapter.
CONFIG = """\
base_model: Qwen/Qwen2.5-7B
datasets:
  - path: trl-lib/Capybara
    type: chat_template
sequence_length: 8192
micro_batch_size: 2
gradient_accumulation_steps: 4
learning_rate: 2.0e-5
lora_r: 16
"""
COMMAND = ["check", "tune.yaml"]

FONT_SIZE, CELL_WIDTH, LINE_HEIGHT, MARGIN = 14, 8.4, 21, 18
BACKGROUND, FOREGROUND = "#161b22", "#d1d7e0"
# The fill for each of the terminal's colour codes. Bold is drawn as white.
FILLS = {"0": FOREGROUND, "1": "#ffffff", "31": "#ff7b72", "32": "#7ee787", "33": "#e3b341", "36": "#79c0ff"}
COLOUR = re.compile(r"\033\[(\d+)m")


def terminal_output() -> str:
    """What the command writes to a terminal, colour codes included."""
    reader, terminal = pty.openpty()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, COMMAND[-1]).write_text(CONFIG)
        environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", "HF_HUB_CACHE": folder}
        command = [sys.executable, ROOT / "run.py", *COMMAND]
        subprocess.run(command, cwd=folder, env=environment, stdout=terminal, stderr=terminal, timeout=60)
    os.close(terminal)
    written = b""
    with contextlib.suppress(OSError):  # Linux marks the end of a terminal's output with an error.
        while chunk := os.read(reader, 4096):
            written += chunk
    os.close(reader)
    return written.decode()


def drawn_line(line: str, row: int) -> str:
    """Each word is put at its own column, so that the marks stay under their key in any monospaced font."""
    parts = COLOUR.split(f"\033[0m{line}")[1:]
    words, column = [], 0
    for code, text in zip(parts[::2], parts[1::2], strict=True):
        for word in re.finditer(r"\S+", text):
            x = MARGIN + (column + word.start()) * CELL_WIDTH
            words.append(f'<tspan x="{x:.1f}" fill="{FILLS[code]}">{escape(word[0])}</tspan>')
        column += len(text)
    return f'<text y="{MARGIN + FONT_SIZE + row * LINE_HEIGHT}">{"".join(words)}</text>'


def picture() -> str:
    lines = [f"\033[32m$\033[1m runcard {' '.join(COMMAND)}", *terminal_output().splitlines()]
    width = round(2 * MARGIN + CELL_WIDTH * max(len(COLOUR.sub("", line)) for line in lines))
    height = 2 * MARGIN + LINE_HEIGHT * len(lines)
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">',
        f'<rect width="{width}" height="{height}" rx="8" fill="{BACKGROUND}"/>',
        f'<g font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="{FONT_SIZE}">',
        *(drawn_line(line, row) for row, line in enumerate(lines)),
        "</g>",
        "</svg>",
    ]
    return "\n".join(elements) + "\n"


if __name__ == "__main__":
    (ROOT / "docs/check.svg").write_text(picture(), "utf-8")
