"""Snellen scores, diagnoses, compares and hosts vision benchmarks."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from snellen.core.version import __version__

if TYPE_CHECKING:
    from snellen.api.compare import Comparison, compare
    from snellen.api.evaluator import Evaluator
    from snellen.api.gate import Decision, gate
    from snellen.api.report import report
    from snellen.api.result import Result, load
    from snellen.api.run import Run, run
    from snellen.api.scoring import check, diagnose, score
    from snellen.api.signoff import Signoff, signoff
    from snellen.api.table import PaperTable, table
    from snellen.core.errors import InputError, SnellenError, SnellenWarning, UnfinishedError

__all__ = [
    "Comparison",
    "Decision",
    "Evaluator",
    "InputError",
    "PaperTable",
    "Result",
    "Run",
    "Signoff",
    "SnellenError",
    "SnellenWarning",
    "UnfinishedError",
    "__version__",
    "check",
    "compare",
    "diagnose",
    "gate",
    "load",
    "report",
    "run",
    "score",
    "signoff",
    "table",
]

# Loaded on first use, so that the command line starts without NumPy.
_HOMES = {
    "api.compare": ("Comparison", "compare"),
    "api.evaluator": ("Evaluator",),
    "api.gate": ("Decision", "gate"),
    "api.report": ("report",),
    "api.result": ("Result", "load"),
    "api.run": ("Run", "run"),
    "api.scoring": ("check", "diagnose", "score"),
    "api.signoff": ("Signoff", "signoff"),
    "api.table": ("PaperTable", "table"),
    "core.errors": ("InputError", "SnellenError", "SnellenWarning", "UnfinishedError"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
