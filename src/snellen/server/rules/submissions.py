"""What owners and organisers do to submissions. Each act is one transaction."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime

import msgspec
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from snellen.core.errors import Notice
from snellen.server.boards import Board
from snellen.server.refusal import RefusedError, not_found
from snellen.server.rules import contest, quotas
from snellen.server.rules.details import Details, FormFields, read_details
from snellen.server.site import Site
from snellen.server.store.storage import Upload
from snellen.server.store.tables import PENDING, Account, JobRow, SubmissionRow, is_id, new_id

UNCONFIRMED = "needs_confirmation"
_MAX_KEY = 200


def as_text(value: object) -> str:
    """Encode a structured column."""
    return msgspec.json.encode(value).decode()


def details_of(entry: SubmissionRow) -> Details:
    """Decode what the sender said."""
    return msgspec.json.decode(entry.details, type=Details)


def accept(
    site: Site,
    board: Board,
    account: Account,
    values: Mapping[str, str],
    upload: Upload,
    key: str | None = None,
    *,
    careful: bool = False,
) -> tuple[str, bool]:
    """Store an upload, then commit its record and its job together.

    Gives the submission's id and whether it is new: a repeat under one key gives the first.
    `careful` is the default of `strict`, wherever a slip would cost a slot or be published.
    """
    site.require_writable()
    if key is not None and not (0 < len(key) <= _MAX_KEY and key.isprintable()):
        message = f"An idempotency key has 1 to {_MAX_KEY} printable characters."
        raise RefusedError(400, "bad_idempotency_key", message)
    details, public = read_details(values, board.config, account.email, site.now().date())
    strict = _is_strict(values, careful and bool(public or board.config.submission_quota))
    request = msgspec.json.encode([board.id, details, public, upload.files])
    entry = SubmissionRow(
        id=new_id(),
        board=board.id,
        account_id=account.id,
        idempotency_key=key,
        request_digest=hashlib.sha256(request).hexdigest(),
        files=as_text(upload.files),
        details=as_text(details),
        wants_public=public,
        strict=strict,
    )
    site.storage.keep(upload, entry.id)
    try:
        kept = _record(site, board, entry)
    except RefusedError:  # after any other error the commit may have happened, so the files stay
        site.storage.delete(entry.id)
        raise
    if kept != entry.id:
        site.storage.delete(entry.id)
    return kept, kept == entry.id


def _record(site: Site, board: Board, entry: SubmissionRow) -> str:
    with site.database.write() as session:
        quotas.lock_account(session, entry.account_id)
        if first := _first_under_key(session, entry):
            return first.id
        _enqueue(site, session, board, entry)
    return entry.id


def _enqueue(site: Site, session: Session, board: Board, entry: SubmissionRow) -> None:
    """An upload counts from now, when all of it is here, and not from when it began."""
    now = site.now()
    life = admit(site, session, entry.account_id, board, public=entry.wants_public)
    entry.state, entry.submitted_at, entry.role = "queued", now, "late" if life.is_over else ""
    session.add(entry)
    session.flush()
    session.add(JobRow(submission_id=entry.id, board=board.id, queued_at=now, free_at=now))


def admit(
    site: Site, session: Session, account_id: str, board: Board, *, public: bool
) -> contest.Life:
    """Refuse an upload that the board's dates or the account's quotas do not allow now."""
    life = contest.life_within(site, session, board)
    life.require_open("more entries", or_late=True)
    _require_room(site, session, account_id)
    quotas.require_slot(site, session, account_id, board, "submission")
    if public:
        quotas.require_slot(site, session, account_id, board, "public")
    return life


def _is_strict(values: Mapping[str, str], default: bool) -> bool:
    fields = FormFields(values)
    strict = fields.flag("strict") if "strict" in values else default
    fields.raise_any()
    return strict


def _first_under_key(session: Session, entry: SubmissionRow) -> SubmissionRow | None:
    if entry.idempotency_key is None:
        return None
    same = select(SubmissionRow).filter_by(
        account_id=entry.account_id, idempotency_key=entry.idempotency_key
    )
    first = session.scalar(same)
    if first and first.request_digest != entry.request_digest:
        message = f"This was already sent, with other content, as submission {first.id}."
        raise RefusedError(409, "idempotency_conflict", message)
    return first


def _require_room(site: Site, session: Session, account_id: str) -> None:
    mine = (SubmissionRow.account_id == account_id, SubmissionRow.state.in_(PENDING))
    limit = site.config.limits.pending_per_account
    if (session.scalar(select(func.count()).where(*mine)) or 0) >= limit:
        message = f"You have {limit} submissions waiting. Let one finish, or cancel it."
        raise RefusedError(429, "too_many_pending", message)


def confirm(site: Site, account: Account, entry_id: str) -> None:
    """Have an upload scored that a warning stopped. Dates and quotas apply as to a new one."""
    with _changing(site, entry_id, account) as (session, entry):
        if entry.held:
            _enqueue(site, session, site.board(entry.board), entry)
            entry.strict, entry.held, entry.errors = False, False, "[]"
        elif entry.state not in (*PENDING, "scored"):
            message = f"This submission is {entry.state}, and was not stopped by a warning."
            raise RefusedError(409, "not_held", message)


def publish(
    site: Site, account: Account, entry_id: str, values: Mapping[str, str], *, careful: bool = False
) -> None:
    """Put a scored entry on its board, for good. Publishing it again changes nothing.

    `careful` is the default of `strict`, under which an entry with warnings is refused.
    """
    with _changing(site, entry_id, account) as (session, entry):
        board, fields, details = site.board(entry.board), FormFields(values), details_of(entry)
        if entry.published_at:
            if fields.flag("anonymous") and not details.anonymity:
                message = "This entry is already public with its names, so it cannot be anonymous."
                raise RefusedError(409, "already_public", message)
            return
        if entry.state != "scored":
            message = f"Only a scored submission can be published, and this one is {entry.state}."
            raise RefusedError(409, "not_scored", message)
        now, life = site.now(), contest.life_within(site, session, board)
        life.require_open("more entries", or_late=True)
        anonymity = fields.anonymity(board.config, now.date()) or details.anonymity
        if fields.flag("was_anonymous") and not anonymity:
            message = "This entry is no longer anonymous, so it was not published. Look again."
            fields.complain("no_longer_anonymous", message)
        fields.raise_any()
        quotas.require_slot(site, session, account.id, board, "public")
        if _is_strict(values, careful) and (doubts := _doubts(board, entry)):
            message = "The entry has warnings, so it was not published, and no slot was spent."
            raise RefusedError.of(409, [Notice(UNCONFIRMED, message), *doubts])
        entry.details = as_text(msgspec.structs.replace(details, anonymity=anonymity))
        entry.role = "late" if life.is_over else ""
        make_public(site, session, entry, now)


def _doubts(board: Board, entry: SubmissionRow) -> list[Notice]:
    stale = Notice("stale_scores", "Its scores are from other labels, so it would have no rank.")
    warnings = msgspec.json.decode(entry.warnings, type=list[Notice])
    return warnings if has_current_scores(board, entry) else [*warnings, stale]


def has_current_scores(board: Board, entry: SubmissionRow) -> bool:
    """Whether a scored entry's last result holds under the board's labels and options."""
    latest = entry.results[-1]
    return board.is_current(latest.bundle, latest.scored_at) and not entry.outdated


def choose(site: Site, account: Account, entry_id: str) -> None:
    """Make a public entry the one that stands for its account in the final ranking."""
    with _changing(site, entry_id, account) as (session, entry):
        now = site.now()
        contest.life_within(site, session, site.board(entry.board)).require_open("other choice")
        if not entry.published_at:
            message = "Only a public entry can be in the final ranking. Publish it first."
            raise RefusedError(409, "not_public", message)
        own = select(SubmissionRow).filter_by(account_id=account.id, board=entry.board)
        for one in session.scalars(own):
            one.chosen_at = now if one is entry else None


def make_public(site: Site, session: Session, entry: SubmissionRow, now: datetime) -> None:
    """Publish, and spend the slot that the caller has checked or reserved."""
    entry.published_at = now
    quotas.charge(site, session, entry, "public")


def reveal(site: Site, account: Account, entry_id: str) -> None:
    """Name an anonymous entry's authors. Only its owner ever does."""
    with _changing(site, entry_id, account) as (_, entry):
        entry.details = as_text(msgspec.structs.replace(details_of(entry), anonymity=None))


def cancel(site: Site, account: Account, entry_id: str) -> None:
    """Withdraw a submission that has not been scored yet, unless it counts on a closed board."""
    with _changing(site, entry_id, account) as (session, entry):
        if entry.state not in (*PENDING, "cancelled") and not entry.held:
            raise RefusedError(409, "not_pending", f"This submission is already {entry.state}.")
        if entry.state in PENDING and entry.wants_public and entry.role != "late":
            life = contest.life_within(site, session, site.board(entry.board))
            if life.is_over:
                life.require_open("withdrawal of an entry that arrived in time")
        _stop(session, entry)


def remove(site: Site, entry_id: str, reason: str, *, delete_files: bool = False) -> None:
    """Take an entry off its board, as an organiser. Its owner sees the reason."""
    with _changing(site, entry_id, None) as (session, entry):
        _stop(session, entry)
        # A second removal keeps the first one's date, which says whether it came before a closing.
        entry.removed_at, entry.removal_reason = entry.removed_at or site.now(), reason
    if delete_files:
        site.storage.delete(entry_id)


def _stop(session: Session, entry: SubmissionRow) -> None:
    session.execute(delete(JobRow).where(JobRow.submission_id == entry.id))
    if entry.state in PENDING or entry.held:
        entry.state, entry.held, entry.errors = "cancelled", False, "[]"


def lock_entry(session: Session, entry_id: str) -> tuple[SubmissionRow | None, JobRow | None]:
    """Lock an entry's account and then its job, the order that every writer keeps."""
    owner = select(SubmissionRow.account_id).where(SubmissionRow.id == entry_id)
    account_id = session.scalar(owner) if is_id(entry_id) else None
    if account_id is None:
        return None, None
    quotas.lock_account(session, account_id)
    job = session.get(JobRow, entry_id, with_for_update=True)
    return session.get_one(SubmissionRow, entry_id), job


@contextmanager
def _changing(
    site: Site, entry_id: str, owner: Account | None
) -> Iterator[tuple[Session, SubmissionRow]]:
    site.require_writable()
    with site.database.write() as session:
        entry, _ = lock_entry(session, entry_id)
        if entry is None or (owner and entry.account_id != owner.id):
            raise not_found("submission")
        if owner and entry.removed_at:
            raise RefusedError(409, "removed", "The organisers have removed this entry.")
        yield session, entry
