"""The judge that needs no model. It is sure or it abstains."""

from snellen.benchmarks.benchlmm.rules.decision import VERSION, decide
from snellen.benchmarks.benchlmm.rules.key import KINDS, read_key, without_instruction
from snellen.benchmarks.benchlmm.rules.statement import answer_alone, judged_text

__all__ = [
    "KINDS",
    "VERSION",
    "answer_alone",
    "decide",
    "judged_text",
    "read_key",
    "without_instruction",
]
