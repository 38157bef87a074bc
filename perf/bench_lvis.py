"""LVIS scoring beside hotcoco, which must give the same AP."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from bench_coco import MEASURES, check_agreement
from measure import SNELLEN, Row, race, report, workload

PEER = """
import sys
from hotcoco import LVIS, LVISEval, LVISResults

truth = LVIS(sys.argv[1])
evaluation = LVISEval(truth, LVISResults(truth, sys.argv[2]), "bbox")
evaluation.run()
print(repr(float(evaluation.get_results()["AP"])))
"""


def rows() -> Iterator[Row]:
    folder = workload("lvis", "make_lvis_workload.py", "{}")
    files = (folder / "instances.json", folder / "results.json")
    commands = {
        "snellen": [*SNELLEN, "score", "lvis", *files, "--json"],
        "hotcoco": [sys.executable, "-c", PEER, *files],
    }
    ours, theirs = race(commands).values()
    check_agreement(ours, "hotcoco", theirs)
    for field, title, unit in MEASURES:
        figures = getattr(ours, field), "hotcoco", getattr(theirs, field)
        yield Row(f"LVIS boxes, {title}", unit, *figures, None if field == "cpu" else 1)


if __name__ == "__main__":
    report(rows())
