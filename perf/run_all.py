"""Run every benchmark and print the table that docs/performance.md holds.

Name some to run only those: ``run_all.py coco hoi``. ``--quick`` leaves out the tenfold workloads.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterator

from measure import HERE, Row, report


def rows(names: list[str], growth: bool) -> Iterator[Row]:
    for name in names:
        script = importlib.import_module(f"bench_{name}")
        yield from script.rows()
        if growth and hasattr(script, "growth_rows"):
            yield from script.growth_rows()


if __name__ == "__main__":
    every = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    chosen = [word for word in sys.argv[1:] if word != "--quick"]
    if unknown := set(chosen) - set(every):
        raise SystemExit(f"No benchmark is named {', '.join(unknown)}. Use: {', '.join(every)}")
    report(rows(chosen or every, "--quick" not in sys.argv))
