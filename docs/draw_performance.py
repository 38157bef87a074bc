#!/usr/bin/env python3
"""Redraw performance.png from the tables of performance.md. This needs the `peers` extra."""

import re
from pathlib import Path

from matplotlib.figure import Figure

HERE = Path(__file__).parent
JOBS = {  # how a row starts, and the title of its panel
    "COCO boxes, wall time": "COCO boxes",
    "COCO masks, wall time": "COCO masks",
    "LVIS boxes, wall time": "LVIS boxes",
    "`Evaluator` on batches of (n, 7) arrays": "A training loop",
}


def seconds(start: str) -> dict[str, float]:
    """The time of each contestant. pycocotools takes too long to share an axis with the others."""
    row = rf"^\| {re.escape(start)}[^|]*\| ([\d.]+) s \| ([\w-]+)[^|]*\| ([\d.]+) s \|"
    rows = re.findall(row, (HERE / "performance.md").read_text(), re.MULTILINE)
    peers = {peer: float(theirs) for _, peer, theirs in rows if peer != "pycocotools"}
    return {"Snellen": float(rows[0][0]), **peers}


times = {title: seconds(start) for start, title in JOBS.items()}
figure = Figure(figsize=(7.5, 4.6), layout="constrained")
panels = figure.subplots(len(times), sharex=True, height_ratios=[*map(len, times.values())])
for panel, (title, by_name) in zip(panels, times.items(), strict=True):
    colours = ["#2b7bdb" if name == "Snellen" else "#b6bdc7" for name in by_name]
    bars = panel.barh(list(by_name), list(by_name.values()), color=colours)
    panel.bar_label(bars, fmt="%.2f s", padding=4)
    panel.set_title(title, loc="left", fontsize=11, fontweight="bold")
    panel.invert_yaxis()
    panel.margins(x=0.1)
    panel.spines[["top", "right", "bottom"]].set_visible(False)
    panel.tick_params(length=0, labelbottom=False)
figure.supxlabel("Wall time on two cores, on synthetic workloads. Shorter is faster.", fontsize=10)
figure.savefig(HERE / "performance.png", dpi=150)
