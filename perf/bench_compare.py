"""A paired comparison on COCO, and intervals on COCO and LVIS, beside one scoring and hotcoco.

hotcoco takes minutes for 1,000 resamples. It is timed at a few, and at none, and scaled up.
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import REPEATS, SNELLEN, Row, race, report, run, workload

RESAMPLES = 1000
PEER_RESAMPLES = 25
PEER = """
import sys, hotcoco
truth, evaluations = hotcoco.COCO(sys.argv[1]), []
for path in sys.argv[2:4]:
    evaluations.append(hotcoco.COCOeval(truth, truth.load_res(path), "bbox"))
    evaluations[-1].evaluate()
hotcoco.compare(*evaluations, n_bootstrap=int(sys.argv[4]), seed=0)
"""


def rows() -> Iterator[Row]:
    first = workload("coco", "make_coco_workload.py", "{}")
    second = workload("coco-rival", "make_coco_workload.py", "{}", "--model-seed", 1)
    truth, models = first / "instances.json", [one / "results.json" for one in (first, second)]
    with tempfile.TemporaryDirectory() as folder:
        saved = [Path(folder, f"{name}.result") for name in ("base", "new")]
        score = [*SNELLEN, "score", "coco", truth]
        saving = sum(run([*score, m, "-o", s]).wall for m, s in zip(models, saved, strict=True))
        peer = [sys.executable, "-c", PEER, truth, *models]
        ours = {
            "score": [*score, models[0]],
            "ci": [*score, models[0], "--ci"],
            "compare": [*SNELLEN, "compare", *saved, "--resamples", RESAMPLES],
        }
        peers = {"peer, none": [*peer, 0], "peer, a few": [*peer, PEER_RESAMPLES]}
        costs = race(ours) | race(peers, min(REPEATS, 3))
    plain, compare = costs["score"].wall, costs["compare"].wall
    fixed = costs["peer, none"].wall
    theirs = fixed + (costs["peer, a few"].wall - fixed) * RESAMPLES / PEER_RESAMPLES
    yield Row("COCO compare, 1,000 resamples", "s", compare, "one scoring", plain, 5)
    yield Row("COCO score --ci", "s", costs["ci"].wall, "one scoring", plain, 3)
    beside = f"hotcoco, scaled from {PEER_RESAMPLES} resamples"
    yield Row("Score two models and compare", "s", saving + compare, beside, theirs)

    lvis = workload("lvis", "make_lvis_workload.py", "{}")
    score = [*SNELLEN, "score", "lvis", lvis / "instances.json", lvis / "results.json"]
    costs = race({"score": score, "ci": [*score, "--ci"]}, min(REPEATS, 3))
    yield Row("LVIS score --ci", "s", costs["ci"].wall, "one scoring", costs["score"].wall, 3)


if __name__ == "__main__":
    report(rows())
