"""Pages from templates, for the live server and for the static export. All text is escaped."""

from __future__ import annotations

import base64
import re
import shlex
from collections.abc import Mapping
from datetime import timedelta
from functools import cache
from pathlib import Path
from urllib.parse import urlencode

import jinja2
import msgspec
from markupsafe import Markup

from snellen.clients.uploads import shared_options
from snellen.core.errors import counted
from snellen.core.version import __version__
from snellen.server.boards import Board
from snellen.server.rules import quotas
from snellen.server.rules.contest import life_of
from snellen.server.rules.scores import MEAN, ScoresView, without_companions
from snellen.server.site import Site

STATIC = Path(__file__).with_name("static")
_AT_K = re.compile(r"(\w+)@(\d+)")


def render(site: Site, template: str, **values: object) -> str:
    """Fill a template. `static=True` makes a page that needs no server."""
    shared = {"site": site, "server": site.config.server, "bundle": site.bundle}
    page: dict[str, object]
    page = {"account": None, "static": False, "errors": (), "values": {}, "path": ""}
    return _environment().get_template(template).render(shared | page | values)


def compile_templates() -> None:
    """Do now what the first visitor of each page would wait for."""
    for name in _environment().list_templates():
        _environment().get_template(name)


def exported_name(path: str) -> str:
    """The file that stands for an address in a static export, where all lie in one folder."""
    name = path.removeprefix("/api/v1").replace("/download.", ".").strip("/").replace("/", "-")
    return name if "." in name else f"{name or 'index'}.html"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("snellen.server.web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(version=__version__, quota=quotas.describe, link=_link, query=_query)
    environment.globals.update(life_of=life_of)
    environment.filters.update(
        check_command=_check_command,
        data_url=_data_url,
        estimate=_estimate,
        fixed=_fixed,
        span=_span,
        label=lambda name: name.replace("_", " ").capitalize(),
        plain=_plain,
        moment="{:%Y-%m-%d %H:%M} UTC".format,
        score_tables=_score_tables,
        without_companions=without_companions,
    )
    return environment


@jinja2.pass_context
def _link(context: jinja2.runtime.Context, path: str) -> str:
    return exported_name(path) if context["static"] else path


def _query(**parameters: object) -> str:
    return "?" + urlencode({key: value for key, value in parameters.items() if value})


def _check_command(board: Board) -> str:
    """The command that makes a board's checks on the sender's machine."""
    words = ["snellen", "check", board.rules.name, "DATA", "FILE"]
    for key, value in shared_options(board.rules, board.options).items():
        flag = "--" + key.replace("_", "-")
        if value is True:
            words.append(flag)
        elif value is not False:
            words += [flag, ",".join(map(str, value)) if isinstance(value, list) else str(value)]
    return shlex.join(words)


def _estimate(scores: ScoresView, name: str, digits: int) -> Markup:
    """A score, with its upper bound as a superscript and its lower as a subscript.

    A page has thousands, and a macro would take most of its time. Only numbers go in.
    """
    value = scores.metrics.get(name)
    if value is None:
        return Markup('<span class="none">–</span>')
    text = _fixed(value, digits)
    if name in scores.intervals:
        low, high = scores.intervals[name]
        text += (
            f'<span class="bounds"><sup>{high:.{digits}f}</sup><sub>{low:.{digits}f}</sub></span>'
        )
    return Markup(f'<span class="estimate">{text}</span>')


def _fixed(value: float | None, digits: int) -> str:
    """A score with all its decimals, as the command line prints it. A count has none."""
    if value is None:
        return "–"
    return f"{value:d}" if isinstance(value, int) else f"{value:.{digits}f}"


def _span(length: timedelta) -> str:
    """Give ``6 days 23 hours``: the two largest units, rounded down."""
    hours, minutes = divmod(length // timedelta(minutes=1), 60)
    days, hours = divmod(hours, 24)
    units = [(days, "day"), (hours, "hour")] if days else [(hours, "hour"), (minutes, "minute")]
    return " ".join(counted(*unit) for unit in units if unit[0]) or "under a minute"


def _data_url(record: object) -> str:
    """A link that holds its own JSON file, for what the server keeps no copy of."""
    content = msgspec.json.format(msgspec.json.encode(record))
    return "data:application/json;base64," + base64.b64encode(content).decode()


def _plain(value: str | float | None, digits: int = 6) -> str:
    """A number without trailing zeros."""
    if value is None or isinstance(value, str):
        return value or "–"
    text = f"{value:,.{digits}f}"
    return text.rstrip("0").rstrip(".") if digits else text


def _score_tables(scores: ScoresView) -> Mapping[str, Mapping[str, float | None]]:
    """Tables by the heading of their first column. ``recall@5`` is row 5 under ``Recall@``."""
    tables: dict[str, dict[str, float | None]] = {}
    for name in without_companions(scores.metrics):
        if at_k := _AT_K.fullmatch(name):
            heading, row = at_k[1].title().replace("_", "") + "@", at_k[2]
        else:
            heading, row = "Metric", name.removesuffix(MEAN)
        tables.setdefault(heading, {})[row] = scores.metrics[name]
    return tables
