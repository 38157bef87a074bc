"""Tables and plots for a notebook's cell. They need no script, and follow the notebook's theme."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from markupsafe import Markup

from snellen.analysis.calibration import full_diagnosis
from snellen.analysis.intervals import interval_blocks
from snellen.analysis.slices import slice_blocks
from snellen.core.errors import Notice
from snellen.core.scorecard import Scorecard
from snellen.core.views import Block
from snellen.render.html.findings import options_of
from snellen.render.html.panels import shared_panels
from snellen.render.html.templating import asset, render


def notebook_html(
    blocks: Sequence[Block], signature: str = "", warnings: Iterable[Notice] = ()
) -> str:
    """Lay out blocks for `_repr_html_`. Long tables are folded."""
    return render(
        "notebook.html.j2",
        panels=shared_panels(blocks),
        signature=signature,
        warnings=list(warnings),
        style=Markup(asset("tables.css") + asset("notebook.css")),
    )


def result_html(card: Scorecard) -> str:
    """A result's tables, with those of any diagnosis, slices and intervals that it has."""
    options = options_of(card)
    blocks = card.rules.describe(card, options)
    scored = card.rules.summariser(card.evidence)(card.evidence.ones()).metrics
    if card.detailed and not card.metrics.keys() <= scored.keys():  # `diagnose` added to them
        blocks += full_diagnosis(card, options).blocks
    blocks += [*slice_blocks(card), *interval_blocks(card)]
    return notebook_html(blocks, card.signature, card.warnings)
