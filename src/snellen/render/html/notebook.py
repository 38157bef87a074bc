"""Tables and plots for a notebook's cell. They need no script, and follow the notebook's theme."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from markupsafe import Markup

from snellen.core.errors import Notice
from snellen.core.views import Block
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
