"""A score as tables, and the warnings that go with it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from snellen.benchmarks.benchlmm import summary
from snellen.benchmarks.benchlmm.rules import answer_alone
from snellen.benchmarks.benchlmm.styles import FAMILIES, FAMILY_OF
from snellen.benchmarks.benchlmm.verdict import Case
from snellen.core.benchmark import Scorecard
from snellen.core.context import Context
from snellen.core.errors import counted, some
from snellen.core.evidence import Evidence
from snellen.core.signature import STRUCTURED
from snellen.core.views import Block, Cell, Column, Table

_COLUMNS = ("Score", "At most", "No image", "Answered", "Missing", "Undecided")
_NOTE = (
    "Missing and undecided answers count 0. At most: the score if every undecided answer were "
    "right. No image: the best fixed answers, chosen knowing the ground truth."
)


def describe(card: Scorecard) -> list[Block]:
    """A table of styles and, if any style is a published one, a table of families."""
    styles = summary.scored_styles(card.evidence)
    families = list(dict.fromkeys(FAMILY_OF[style] for style in styles if style in FAMILY_OF))
    blocks: list[Block] = [_table(card, "BenchLMM by style", "Style", styles, _NOTE)]
    if families:
        note = "A family is the mean of its five styles, and is undefined if one is missing."
        blocks.append(_table(card, "BenchLMM by family", "Family", families, note))
    return blocks


def _table(card: Scorecard, title: str, noun: str, names: Sequence[str], note: str) -> Table:
    evidence = card.evidence
    ceilings, blind = summary.ceilings(evidence), summary.blind_scores(evidence)
    rows: list[list[Cell]] = []
    for name in names:
        deciders = Counter(evidence.samples["decided_by"][summary.members(evidence, name)].tolist())
        missing = deciders["missing"]
        counts = deciders.total() - missing, missing, deciders["undecided"]
        rows.append([name, card.cell(name), ceilings[name], blind[name], *counts])
    return Table(title, [Column(noun), *map(Column, _COLUMNS)], rows, note)


def warn_of_answers(evidence: Evidence, context: Context) -> None:
    """Say what counted 0 without being judged wrong."""
    ids, deciders = evidence.samples["id"], evidence.samples["decided_by"]
    if missing := ids[deciders == "missing"].tolist():
        context.warn(
            "missing_answers",
            f"Counted as 0: {counted(len(missing), 'missing or empty answer')} ({some(missing)}).",
        )
    undecided = int((deciders == "undecided").sum())
    if undecided and evidence.setup.protocol == "rules":  # a judge warns of its own
        context.warn(
            "undecided_answers",
            f"Counted as 0: {counted(undecided, 'answer')} that the rules could not decide. "
            "--undecided todo.csv lists them for you to settle, and --protocol rules+llm asks a "
            "language model about them.",
        )


def outdated(evidence: Evidence) -> str | None:
    """The first release judged a reply with a structure as a whole, and signed nothing of it."""
    if STRUCTURED in evidence.setup.options:
        return None
    cases = map(Case, *(evidence.samples[name] for name in ("question", "answer", "output")))
    count = sum(answer_alone(case) is not None for case in cases)
    what = counted(count, "reply", "replies")
    return f"more than the answer was judged of {what} in JSON, tags or fields" if count else None


def warn_of_styles(asked: Iterable[str], scored: Collection[str], context: Context) -> None:
    """Say which styles and families have no score."""
    if unanswered := [style for style in asked if style not in scored]:
        context.warn("missing_styles", f"Not scored, for want of answers: {some(unanswered, 15)}.")
    for family, styles in FAMILIES.items():
        absent = [style for style in styles if style not in scored]
        if 0 < len(absent) < len(styles):
            context.warn("incomplete_family", f"{family} has no score without {some(absent)}.")
