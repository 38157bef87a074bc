"""What a benchmark in another package needs. See docs/architecture.md for a worked example."""

from snellen.core.benchmark import Benchmark, Scorecard
from snellen.core.context import Context
from snellen.core.errors import Faults
from snellen.core.evidence import Evidence, Summariser, Summary, Weights
from snellen.core.hooks import DemoFiles
from snellen.core.options import Options, option
from snellen.core.signature import Setup, fingerprint
from snellen.core.source import Source
from snellen.core.views import (
    Bars,
    Block,
    Column,
    Curves,
    Diagnosis,
    Example,
    Gallery,
    Picture,
    Shape,
    Table,
)
from snellen.formats.json import read_json, read_records
from snellen.formats.values import as_id

__all__ = [
    "Bars",
    "Benchmark",
    "Block",
    "Column",
    "Context",
    "Curves",
    "DemoFiles",
    "Diagnosis",
    "Evidence",
    "Example",
    "Faults",
    "Gallery",
    "Options",
    "Picture",
    "Scorecard",
    "Setup",
    "Shape",
    "Source",
    "Summariser",
    "Summary",
    "Table",
    "Weights",
    "as_id",
    "fingerprint",
    "option",
    "read_json",
    "read_records",
]
