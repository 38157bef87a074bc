"""What owners and organisers do to submissions. Each act is one transaction."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import msgspec
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from snellen.server.boards import Board
from snellen.server.refusal import RefusedError, not_found
from snellen.server.rules import quotas
from snellen.server.rules.details import Details, FormFields, read_details
from snellen.server.site import Site
from snellen.server.store.storage import Upload
from snellen.server.store.tables import PENDING, Account, JobRow, SubmissionRow, is_id, new_id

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
) -> tuple[str, bool]:
    """Store an upload, then commit its record and its job together.

    Gives the submission's id and whether it is new: a repeat under one key gives the first.
    """
    site.require_writable()
    if key is not None and not (0 < len(key) <= _MAX_KEY and key.isprintable()):
        message = f"An idempotency key has 1 to {_MAX_KEY} printable characters."
        raise RefusedError(400, "bad_idempotency_key", message)
    now = site.now()
    details, public = read_details(values, board.config, account.email, now.date())
    request = msgspec.json.encode([board.id, details, public, upload.files])
    entry = SubmissionRow(
        id=new_id(),
        board=board.id,
        account_id=account.id,
        idempotency_key=key,
        request_digest=hashlib.sha256(request).hexdigest(),
        files=as_text(upload.files),
        details=as_text(details),
        state="queued",
        wants_public=public,
        submitted_at=now,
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
        _require_room(site, session, entry.account_id)
        quotas.require_slot(site, session, entry.account_id, board, "submission")
        if entry.wants_public:
            quotas.require_slot(site, session, entry.account_id, board, "public")
        session.add(entry)
        session.flush()
        now = entry.submitted_at
        session.add(JobRow(submission_id=entry.id, board=board.id, queued_at=now, free_at=now))
    return entry.id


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


def publish(site: Site, account: Account, entry_id: str, values: Mapping[str, str]) -> None:
    """Put a scored entry on its board, for good. Publishing it again changes nothing."""
    with _changing(site, entry_id, account) as (session, entry):
        if entry.published_at:
            return
        if entry.state != "scored":
            message = f"Only a scored submission can be published, and this one is {entry.state}."
            raise RefusedError(409, "not_scored", message)
        board = site.board(entry.board)
        fields = FormFields(values)
        anonymity = fields.anonymity(board.config, site.now().date())
        fields.raise_any()
        if anonymity:
            entry.details = as_text(msgspec.structs.replace(details_of(entry), anonymity=anonymity))
        quotas.require_slot(site, session, account.id, board, "public")
        make_public(site, session, entry)


def make_public(site: Site, session: Session, entry: SubmissionRow) -> None:
    """Publish, and spend the slot that the caller has checked or reserved."""
    entry.published_at = site.now()
    quotas.charge(site, session, entry, "public")


def reveal(site: Site, account: Account, entry_id: str) -> None:
    """Name an anonymous entry's authors. Only its owner ever does."""
    with _changing(site, entry_id, account) as (_, entry):
        entry.details = as_text(msgspec.structs.replace(details_of(entry), anonymity=None))


def cancel(site: Site, account: Account, entry_id: str) -> None:
    """Withdraw a submission that has not been scored yet."""
    with _changing(site, entry_id, account) as (session, entry):
        if entry.state not in (*PENDING, "cancelled"):
            raise RefusedError(409, "not_pending", f"This submission is already {entry.state}.")
        _stop(session, entry)


def remove(site: Site, entry_id: str, reason: str, *, delete_files: bool = False) -> None:
    """Take an entry off its board, as an organiser. Its owner sees the reason."""
    with _changing(site, entry_id, None) as (session, entry):
        _stop(session, entry)
        entry.removed_at, entry.removal_reason = site.now(), reason
    if delete_files:
        site.storage.delete(entry_id)


def _stop(session: Session, entry: SubmissionRow) -> None:
    session.execute(delete(JobRow).where(JobRow.submission_id == entry.id))
    if entry.state in PENDING:
        entry.state = "cancelled"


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
