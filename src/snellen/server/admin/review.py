"""Checks at start-up: refuse a setup that cannot work, and say what is risky in one that can."""

from __future__ import annotations

import secrets
from collections.abc import Iterator

from sqlalchemy import select

from snellen.clients.captcha import TEST_SECRET
from snellen.core.benchmark import Benchmark
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, Notice, counted, some
from snellen.core.source import Source
from snellen.server.admin.starter import EXAMPLE_SEED
from snellen.server.boards import Board, require_files
from snellen.server.config import networks_of
from snellen.server.rules.contest import life_of
from snellen.server.site import Site
from snellen.server.store.tables import SubmissionRow
from snellen.server.views.entries import Leaderboard
from snellen.server.views.status import stale_ids

_BRING_LABELS = "set `truth` to the files with the labels; those without are `public`"


def review(site: Site, host: str) -> list[Notice]:
    """Check a server that will listen on `host`."""
    notices = [
        *_exposure(site, host),
        *review_labels(site),
        *_storage_among_labels(site),
        *_unequal_rules(site),
        *_unmeasured_coverage(site),
    ]
    return [
        *notices,
        *_stranded(site),
        *_stale(site),
        *_still_released(site),
        *_unknown_columns(site),
    ]


def review_seeds(site: Site) -> list[Notice]:
    """Warn of a held-out part that anyone can work out. Every command says this."""
    return [
        Notice(
            "public_seed",
            f"THE HELD-OUT PART OF {board.id} IS NOT SECRET. Its seed is the manual's example, "
            "from which anyone can work out the samples in it. Set a random one, such as "
            f'seed = "{secrets.token_hex(16)}", restart, and run `snellen admin rescore`.',
        )
        for board in site.boards.values()
        if board.config.held_out and board.config.held_out.seed.strip().lower() == EXAMPLE_SEED
    ]


def review_labels(site: Site) -> list[Notice]:
    """Read each set of labels once, so that no sender is the first to learn of a fault in it."""
    require_files(site.boards)
    notices = []
    with Faults() as faults:
        for board, *_ in _by_labels(site):
            rules, truth, context = board.rules, Source.of(board.truth, "truth"), Context()
            with faults.catching():
                rules.read_truth(truth, rules.options.parse(board.options), context)
            for notice in context.warnings:
                message = f"board {board.id}: {notice.message}"
                if notice.code == "no_labels":
                    faults.add("", "", message, _BRING_LABELS, code=notice.code)
                notices.append(Notice(notice.code, message))
    return notices


def _by_labels(site: Site) -> list[list[Board]]:
    groups: dict[object, list[Board]] = {}
    for board in site.boards.values():
        key = (board.rules.name, board.truth.resolve(), repr(sorted(board.options.items())))
        groups.setdefault(key, []).append(board)
    return list(groups.values())


def _exposure(site: Site, host: str) -> Iterator[Notice]:
    config = site.config
    if config.captcha and not config.captcha_secret:
        fix = "set SNELLEN_CAPTCHA_SECRET, or `secret` under [captcha]"
        raise InputError("[captcha]", "", "has no secret", fix, code="bad_config")
    if config.captcha and config.captcha_secret == TEST_SECRET:
        yield Notice("captcha_test_keys", "hCaptcha's test keys let every robot in.")
    if host not in ("127.0.0.1", "::1", "localhost") and not site.url.startswith("https:"):
        message = "Passwords and tokens will cross the network in the clear. Use a TLS proxy."
        yield Notice("no_tls", message)
    if config.server.public_url and not config.server.trusted_proxies:
        message = "Without `trusted_proxies`, all who come through a proxy share one rate limit."
        yield Notice("no_trusted_proxy", message)
    if names := [one for one in config.server.trusted_proxies if not networks_of(one)]:
        message = (
            f"`trusted_proxies` lists {some(names)}, which never matches: a proxy is known by its "
            "IP address. Write that, or a range such as 10.0.0.0/8."
        )
        yield Notice("bad_trusted_proxy", message)
    if "*" in config.server.proxy_networks:
        message = (
            '`trusted_proxies` has "*", so any sender can pose as another to evade a rate limit.'
        )
        yield Notice("any_proxy_trusted", message)
    if spelt_out := [board.id for board in site.boards.values() if board.public == board.truth]:
        message = f"`public` is `truth` on {', '.join(spelt_out)}, so refusals may quote labels."
        yield Notice("labels_as_public", message)


def _storage_among_labels(site: Site) -> Iterator[Notice]:
    above = site.storage.root.resolve().parents
    for board in map(site.boards.__getitem__, site.queued_boards):
        if folders := [path for path in board.label_paths if path.resolve() in above]:
            message = (
                f"board {board.id}: `storage` lies inside {folders[0]}, so each upload counts as a "
                "change of the labels, and takes the rank from earlier entries. Give the labels a "
                "folder of their own."
            )
            yield Notice("storage_among_labels", message)


def _unequal_rules(site: Site) -> Iterator[Notice]:
    for boards in _by_labels(site):
        if len(set(map(_guards, boards))) > 1:
            message = (
                f"{', '.join(board.id for board in boards)} have the same labels, so a score that "
                "one rations or hides can be had from another. Give their quotas one `pool`, and "
                "give them the same `private_results` and `held_out`."
            )
            yield Notice("unequal_rules", message)


def _guards(board: Board) -> tuple[object, ...]:
    config = board.config
    quotas = (config.public_quota, config.submission_quota)
    pools = (quota and (quota.pool or board.id) for quota in quotas)
    return config.private_results, config.held_out, *pools


def _unmeasured_coverage(site: Site) -> Iterator[Notice]:
    for board in site.boards.values():
        if board.config.min_coverage and type(board.rules).coverage is Benchmark.coverage:
            message = (
                f"board {board.id}: `min_coverage` has no effect, since the benchmark "
                f"{board.rules.name} has no `coverage` method."
            )
            yield Notice("coverage_unknown", message)


def _stale(site: Site) -> Iterator[Notice]:
    for name in site.queued_boards:
        if stale := stale_ids(site, site.boards[name], private_too=True):
            message = (
                f"board {name}: the scores of {counted(len(stale), 'entry', 'entries')} are from "
                "other labels or options, and have no rank. Run `snellen admin rescore`."
            )
            yield Notice("stale_scores", message)


def _still_released(site: Site) -> Iterator[Notice]:
    for board in site.boards.values():
        closing, closes = life_of(site, board).closing, site.calendar.of(board.id)[1]
        if not (closing and closing.released):
            continue
        if not board.config.released:
            message = (
                f"board {board.id} stays closed, since its held-out scores have been shown. "
                "If that was a rehearsal, set a new seed and run `snellen admin reopen`."
            )
            yield Notice("was_released", message)
        elif closes and closes < closing.closed_at:
            message = (
                f"board {board.id} closed at {closing.closed_at:%Y-%m-%d %H:%M:%S} UTC and has "
                "been released, so its earlier `closes` has no effect. To fix the final entries "
                "at that date, stop the server, set `released = false`, run `snellen admin "
                "reopen`, and release it again."
            )
            yield Notice("closes_ignored", message)


def _stranded(site: Site) -> Iterator[Notice]:
    elsewhere = select(SubmissionRow.board).where(SubmissionRow.board.not_in(site.queued_boards))
    with site.database.read() as session:
        boards = sorted(session.scalars(elsewhere.distinct()))
    if boards:
        message = (
            f"The database has submissions to {', '.join(boards)}. They are neither scored nor "
            "shown until a board that keeps entries has that `id` again."
        )
        yield Notice("stranded_entries", message)


def _unknown_columns(site: Site) -> Iterator[Notice]:
    """Only scored entries show which metrics a board has."""
    for board in (board for board in site.boards.values() if board.config.columns):
        standings = Leaderboard(site, board).standings()
        if standings.unknown_columns:
            message = (
                f"board {board.id}: `columns` names {some(standings.unknown_columns)}, which no "
                f"public entry has. They have {some(standings.names, 8)}."
            )
            yield Notice("unknown_metric", message)
