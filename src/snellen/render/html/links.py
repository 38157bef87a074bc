"""Which samples a table's row or a plot's bar leads to, as a view in the page's address."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from urllib.parse import urlencode

from snellen.analysis.explorer import Explorer
from snellen.core.inspection import FALSE_NEGATIVES, FALSE_POSITIVES
from snellen.core.views import Focus, Table
from snellen.render.cells import printable

_KEYS = {"label": "class", "sample": "open", "any_score": "min"}  # where the address differs


@dataclass(frozen=True, slots=True)
class Links:
    """The names that an explorer knows. Without any, nothing is linked."""

    classes: Mapping[str, Focus] = field(default_factory=dict)
    types: Mapping[str, Focus] = field(default_factory=dict)
    slices: Mapping[str, Focus] = field(default_factory=dict)  # by "attribute: value", or value

    @classmethod
    def of(cls, explorer: Explorer | None) -> Links:
        """Collect the names."""
        if explorer is None:
            return cls()
        first = explorer.first
        types = [one.name for one in first.types if one.tone != "ignored"]
        types += [FALSE_POSITIVES, FALSE_NEGATIVES] if len(explorer.stops) > 1 else []
        names = [(f"{by}: {one}", one) for by, values in explorer.slices.items() for one in values]
        # A value such as "1" or "new" could belong to any table, so it needs its attribute.
        own = {value for values in first.slices.values() for value in values}
        slices = {value: Focus(slice=name) for name, value in names if value in own}
        return cls(
            {name: Focus(label=name) for name in first.classes},
            {name: Focus(type=name) for name in types},
            slices | {name: Focus(slice=name) for name, _ in names},
        )

    def rows(self, table: Table) -> list[str]:
        """Each row's view, or "". A name that is a class and a type means the class."""
        if table.opens and (self.classes or self.types):
            return list(map(view, table.opens))
        heading = table.columns[0].title.lower() if table.columns else ""
        return [
            view(
                self.slices.get(f"{table.columns[0].title}: {name}")
                or self.slices.get(f"{heading}: {name}")
                or self.classes.get(name)
                or self.types.get(name)
                or self.slices.get(name)
            )
            for name in (str(row[0]) for row in table.rows)
        ]

    def bars(self, labels: Iterable[str]) -> dict[str, str]:
        """The view of each bar that has one. A name that is a class and a type means the type."""
        known = {**self.slices, **self.classes, **self.types}
        return {printable(label): view(known[label]) for label in labels if label in known}


NO_LINKS = Links()


def view(focus: Focus | None) -> str:
    """A focus as the address spells it, such as ``class=dog&type=Missed``."""
    given = {name: value for name, value in asdict(focus or Focus()).items() if value}
    return urlencode(
        {
            _KEYS.get(k, k): "all" if value is True else printable(value)
            for k, value in given.items()
        }
    )
