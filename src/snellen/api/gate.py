"""`gate` for Python, and the formats that its decision is written in."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from snellen.analysis import decision
from snellen.analysis.gate import gate as gate_cards
from snellen.analysis.gate_rules import read_rules
from snellen.analysis.resampling import Bootstrap
from snellen.api.saved import ScoreFirst
from snellen.api.scoring import issue
from snellen.core.batches import RESAMPLES
from snellen.render import junit, markdown

# JUnit has no word for unsure. As a skip it would show green, so it is an error.
_ELEMENTS: dict[str, Literal["failure", "error", "skipped"]] = {
    "fail": "failure",
    "unsure": "error",
    "skipped": "skipped",
}


@dataclass(frozen=True, eq=False, repr=False)
class Decision(decision.GateOutcome):
    """What a gate found. It is true only if the gate passed.

    `verdict` is ``pass``, ``fail`` or ``unsure``, and each of `checks` has one of its own, with
    its numbers and the `reason`. `to_dict` gives the same as ``--json``.
    """

    def to_junit(self) -> str:
        """JUnit XML, with a test case for each check."""
        cases = [
            junit.JunitCase(
                f"{self.base.benchmark}.{check.rule.replace(' ', '_')}",
                check.name,
                _account(check),
                _ELEMENTS.get(check.verdict),
                check.verdict,
            )
            for check in self.checks
        ]
        facts = {"base": self.base.name, "new": self.new.name, "signature": self.base.signature}
        return junit.to_junit("snellen gate", cases, facts | {"verdict": self.verdict})

    def to_markdown(self) -> str:
        """The terminal's tables, with the warnings and the signature."""
        warnings = [f"Warning: {one.message}" for one in self.warnings]
        return markdown.to_markdown([*self.blocks(), *warnings, self.base.signature])

    def _repr_html_(self) -> str:
        from snellen.render.html.notebook import notebook_html

        return notebook_html(self.blocks(), self.base.signature, self.warnings)


def _account(check: decision.Check) -> str:
    if check.kind == "latency":
        return f"{check.new:.4g} ms against {check.limit:.4g} ms: {check.reason}"
    if check.low is None:
        return check.reason
    if check.kind != "metric":
        found = f"{check.new:.4g} [{check.low:.4g}, {check.high:.4g}]"
        return f"{found} against a {check.kind} of {check.limit:.4g}: {check.reason}"
    change = f"{check.delta:+.4g} [{check.low:+.4g}, {check.high:+.4g}]"
    return f"difference {change} against a limit of {check.limit:+.4g}: {check.reason}"


def gate(
    base: object,
    new: object,
    rules: object,
    *,
    truth: object = None,
    benchmark: str = "coco",
    common: bool = False,
    trust_base: bool = False,
    resamples: int = RESAMPLES,
    seed: int = 0,
    **options: object,
) -> Decision:
    """Decide whether `new` may take the place of `base`. Each is a result, or a saved one.

    With a `truth`, each may be predictions, which are scored as `benchmark` with its `options`.
    `rules` is a TOML file, or a mapping of the same form. Raises `InputError` if a rule names
    something that the results lack, or if the results cannot be compared. `trust_base` says
    that the base saw every sample, including those that it has no answer for.
    """
    scoring = ScoreFirst(truth, benchmark, options)
    found = run_gate(base, new, rules, common, Bootstrap(resamples, seed), scoring, trust_base)
    issue(found.warnings)
    return found


def run_gate(
    base: object,
    new: object,
    rules: object,
    common: bool,
    bootstrap: Bootstrap,
    scoring: ScoreFirst,
    trust_base: bool,
) -> Decision:
    """The work that the command line shares with `gate`."""
    parsed = read_rules(rules)
    before, after = scoring.results([base, new])
    found = gate_cards(
        before, after, parsed, common=common, trust_base=trust_base, bootstrap=bootstrap
    )
    return Decision(**vars(found))
