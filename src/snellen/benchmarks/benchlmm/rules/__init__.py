"""The judge that needs no model. It is sure or it abstains."""

from snellen.benchmarks.benchlmm.rules.decision import VERSION, decide
from snellen.benchmarks.benchlmm.rules.key import KINDS, read_key

__all__ = ["KINDS", "VERSION", "decide", "read_key"]
