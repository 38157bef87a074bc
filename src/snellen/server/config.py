"""A server's TOML file, parsed and checked."""

from __future__ import annotations

import os
import tomllib
from datetime import datetime
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, field

from snellen.clients.captcha import SCRIPT_URL, VERIFY_URL
from snellen.core.errors import Faults, InputError
from snellen.core.source import Source
from snellen.formats.limits import MIB
from snellen.formats.text import read_text

Slug = Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9_-]{0,62}\Z")]
Url = Annotated[str, Meta(pattern=r"^(https?://[^\s/;,]+(/\S*)?)?\Z")]
Positive = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0, le=1e7)]


class _Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt key is refused, since it could switch off a defence without a word."""


class ServerConfig(_Section, frozen=True):
    """``[server]``."""

    title: str = "Evaluation server"
    description: str = ""
    contact: str = ""
    notice: str = ""  # a banner on every page
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8000
    public_url: Url = ""
    trusted_proxies: tuple[str, ...] = ()
    storage: str = "storage"
    database: str = ""  # an SQLAlchemy URL; by default SQLite, in the storage folder
    workers: Annotated[int, Meta(ge=0)] = 1
    accounts: Literal["invitation", "approval"] = "invitation"
    role: Literal["main", "backup"] = "main"
    other_url: Url = ""
    shares_database: bool = False

    @property
    def read_only(self) -> bool:
        """A backup with a database of its own cannot keep quotas, so it takes no entries."""
        return self.role == "backup" and not self.shares_database

    @property
    def proxy_networks(self) -> list[str]:
        """`trusted_proxies`, spelt as uvicorn matches them."""
        return [network for given in self.trusted_proxies for network in networks_of(given)]


def networks_of(proxy: str) -> list[str]:
    """What one of `trusted_proxies` stands for. A host name stands for nothing."""
    proxy = proxy.strip().lower()
    try:
        return [str(ip_network(proxy, strict=False))]
    except ValueError:
        return {"localhost": ["127.0.0.1", "::1"], "*": ["*"]}.get(proxy, [])


class Limits(_Section, frozen=True):
    """``[limits]``."""

    scoring_seconds: Seconds = 600
    scoring_memory_mib: Annotated[int, Meta(ge=128)] = 4096
    attempts: Positive = 5
    lease_seconds: Seconds = 30
    pending_per_account: Positive = 5
    requests_per_minute: Positive = 600
    uploads_per_hour: Positive = 60
    logins_per_hour: Positive = 20


class CaptchaConfig(_Section, frozen=True):
    """``[captcha]``."""

    sitekey: str
    secret: str = ""
    verify_url: Url = VERIFY_URL
    script_url: Url = SCRIPT_URL


class Quota(_Section, frozen=True):
    """At most `count` in any `hours`, for each account. Boards that name one `pool` share it."""

    count: Positive
    hours: Annotated[float, Meta(gt=0, le=1e6)]
    pool: Slug | None = None


class HeldOut(_Section, frozen=True):
    """A secret part of the split. Boards show the rest's scores until it is `released`."""

    share: Annotated[float, Meta(gt=0, lt=1)]
    seed: Annotated[str, Meta(min_length=16)]  # whoever knows it knows which samples are in it
    released: bool = False


class BoardConfig(_Section, frozen=True):
    """``[[boards]]``."""

    id: Slug
    benchmark: str
    truth: str
    public: str = ""  # what uploads are checked against; only then are faults spelt out
    options: dict[str, object] = field(default_factory=dict)
    title: str = ""
    split: str = ""
    track: str = ""
    description: str = ""
    rules: tuple[str, ...] = ()
    declaration: str = ""
    retention: bool = True
    private_results: Literal["owner", "hidden"] = "owner"
    allow_anonymous: bool = True
    public_quota: Quota | None = None
    submission_quota: Quota | None = None
    held_out: HeldOut | None = None
    max_file_bytes: Positive = 200 * MIB
    max_files: Annotated[int, Meta(ge=1, le=100)] = 1
    precision: Annotated[int, Meta(ge=0, le=12)] | None = None
    min_group_size: Positive = 10
    columns: tuple[str, ...] = ()  # shown by default, the ranking one first
    min_coverage: Annotated[float, Meta(ge=0, le=1)] = 0  # the share of samples to be answered
    opens: datetime | None = None  # read these two through `Calendar`, which follows the file
    closes: datetime | None = None
    late_entries: bool = False

    @property
    def released(self) -> bool:
        """Whether the held-out part's scores are shown."""
        return self.held_out is not None and self.held_out.released


class Config(_Section, frozen=True):
    """The whole file. Paths in it are relative to its folder."""

    boards: Annotated[tuple[BoardConfig, ...], Meta(min_length=1)]
    server: ServerConfig = ServerConfig()
    limits: Limits = Limits()
    captcha: CaptchaConfig | None = None

    @property
    def captcha_secret(self) -> str:
        """From the environment, or else from the file."""
        in_file = self.captcha.secret if self.captcha else ""
        return os.environ.get("SNELLEN_CAPTCHA_SECRET") or in_file


def read_config(path: Path) -> Config:
    """Read a config file, or raise all that is wrong with it."""
    try:
        tables = tomllib.loads(read_text(Source.of(path, "config")))
        config = msgspec.convert(tables, Config, strict=False)  # port = "8000" is plain enough
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
        fix = "correct it; `snellen admin init` writes a commented example"
        problem = f"is not a server's config: {error}"
        raise InputError(path, "", problem, fix, code="bad_config") from None
    with Faults() as faults:
        for board in config.boards:
            for problem, fix in _conflicts(board, config.boards):
                faults.add(path, f"board {board.id}", problem, fix, code="bad_config")
    return config


def _conflicts(board: BoardConfig, boards: tuple[BoardConfig, ...]) -> list[tuple[str, str]]:
    found = []
    if next(one for one in boards if one.id == board.id) is not board:
        found.append(("has the id of an earlier board", "give each board its own id"))
    guarded = board.public_quota or board.submission_quota or board.private_results == "hidden"
    if (guarded or board.held_out) and not board.retention:
        problem = "keeps nothing, so it can neither count a quota nor hide results"
        found.append((problem, "remove those keys, or set retention = true"))
    if vague := [one for one in (board.opens, board.closes) if one and one.tzinfo is None]:
        fix = f"end it with Z for UTC, or with an offset, as in {vague[0].isoformat()}+01:00"
        found.append(("has a date without a time zone", fix))
    elif board.opens and board.closes and board.closes <= board.opens:
        found.append(("closes before it opens", "make `closes` later than `opens`"))
    for key in ("public_quota", "submission_quota"):
        ours: Quota | None = getattr(board, key)
        others: list[Quota | None] = [getattr(one, key) for one in boards]
        if ours and ours.pool and any(q and q.pool == ours.pool and q != ours for q in others):
            problem = f"shares the pool {ours.pool} with a board whose {key} differs"
            found.append((problem, "give them the same count and hours"))
    return found
