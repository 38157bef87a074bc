"""The judge that needs no model."""

from dataclasses import dataclass

from snellen.benchmarks.benchlmm.verdict import Case, Verdict, ruled

VERSION = 1
KINDS = ("count", "yes_no", "choice", "either_or", "colour", "place", "other")


@dataclass(frozen=True)
class Key:
    kind: str
    canonical: frozenset[str]
    options: dict[str, str]
    is_broken: bool = False


def read_key(question: str, answer: str) -> Key:
    return Key("count" if "many" in question else "other", frozenset([answer.lower()]), {})


def decide(case: Case) -> Verdict:
    return ruled(case.answer.lower() in case.output.lower(), "same words")
