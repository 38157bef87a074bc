"""Benchmarks by name: those that ship here, and those that other packages register."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from snellen.core.errors import InputError, shown, suggest

if TYPE_CHECKING:
    from snellen.core.benchmark import AnyBenchmark

GROUP = "snellen.benchmarks"

# These are entry points too. Knowing them here spares each run a scan of all installed packages.
BUILT_IN = {
    "coco": "snellen.benchmarks.coco:Coco",
    "voc": "snellen.benchmarks.voc:Voc",
    "lvis": "snellen.benchmarks.lvis:Lvis",
    "hicodet": "snellen.benchmarks.hoi:HicoDet",
    "vcoco": "snellen.benchmarks.hoi:VCoco",
    "grit": "snellen.benchmarks.grit:Grit",
    "benchlmm": "snellen.benchmarks.benchlmm:BenchLmm",
    "cirr": "snellen.benchmarks.cirr:Cirr",
    "fashioniq": "snellen.benchmarks.fashioniq:FashionIq",
    "circo": "snellen.benchmarks.circo:Circo",
}


def benchmark_names() -> list[str]:
    """The names of the installed benchmarks."""
    return list(_targets())


def installed_benchmarks() -> Iterator[AnyBenchmark]:
    """Yield every benchmark that loads. A broken one fails only when it is asked for by name."""
    for name in benchmark_names():
        with suppress(ImportError, AttributeError):
            yield find_benchmark(name)


@cache
def find_benchmark(name: str) -> AnyBenchmark:
    """Load a benchmark. Letter case and hyphens do not count: ``HICO-DET`` is ``hicodet``."""
    folded = name.lower().replace("-", "")
    target = BUILT_IN.get(folded) or _targets().get(name) or _targets().get(folded)
    if target is None:
        fix = suggest(folded, _targets())
        problem = f"there is no benchmark named {shown(name)}"
        raise InputError("", "", problem, fix, code="unknown_benchmark")
    benchmark: AnyBenchmark = resolve_name(target)()
    return benchmark


def _targets() -> dict[str, str]:
    from importlib.metadata import entry_points

    added = {entry.name: entry.value for entry in entry_points(group=GROUP)}
    return BUILT_IN | {name: added[name] for name in sorted(added) if name not in BUILT_IN}
