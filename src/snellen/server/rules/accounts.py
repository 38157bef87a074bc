"""Accounts, and the secrets that stand for them. Only hashes of passwords and secrets are kept."""

from __future__ import annotations

import hashlib
import secrets
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete, or_, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from snellen.server.refusal import RefusedError, not_found
from snellen.server.rules.details import FormFields, is_email
from snellen.server.rules.quotas import lock_account
from snellen.server.site import Site
from snellen.server.store.tables import Account, Credential, Secret, Standing, is_id

MIN_PASSWORD = 10
SESSION_LIFE = timedelta(days=30)
_LIFE: Mapping[Secret, timedelta] = {"session": SESSION_LIFE, "invitation": timedelta(days=14)}
_SECOND_CLICK = timedelta(minutes=2)
_MAX_TOKENS = 20
_hasher = PasswordHasher()
_hashing = threading.BoundedSemaphore(2)  # each takes 64 MiB


def invite(site: Site, email: str, name: str = "") -> str:
    """Give the secret of a link that sets an account's password, making the account if need be."""
    fields = FormFields({"email": email, "name": name})
    email, name = fields.email().lower(), fields.text("name", 100, required=False)
    fields.raise_any()
    with site.database.write() as session:
        account = _find(session, email)
        if account is None:
            account = Account(email=email, name=name, standing="invited", created_at=site.now())
            session.add(account)
            session.flush()
        elif account.standing == "disabled":
            raise RefusedError(409, "disabled", f"{email} is disabled. Approve it first.")
        _revoke_all(session, account, "invitation")
        return _issue(site, session, account, "invitation")


def join(site: Site, invitation: str, values: Mapping[str, str]) -> str:
    """Use up an invitation, and give the secret of a new session. Other sessions and tokens end.

    A double click sends the form twice, and the browser keeps only the second answer. So for a
    moment the used link still logs in, with the password that it has just set.
    """
    site.require_writable()
    invited(site, invitation, or_used=True)
    fields = FormFields(values)
    name, password_hash = fields.text("name", 100), _new_hash(fields, values)
    with site.database.write() as session:
        link = select(Credential).filter_by(digest=_digest(invitation)).with_for_update()
        credential = session.scalar(link)
        if credential is None:
            raise _no_invitation()
        account = session.get_one(Account, credential.account_id)
        if credential.kind == "invitation":
            credential.kind, credential.expires_at = "used invitation", site.now() + _SECOND_CLICK
            account.name, account.password_hash, account.standing = name, password_hash, "active"
            _revoke_all(session, account, "session", "token")
        elif not _matches(account.password_hash, values["password"]):
            raise _no_invitation()
        return _issue(site, session, account, "session")


def invited(site: Site, invitation: str, *, or_used: bool = False) -> Account:
    """The account that an invitation is for."""
    account = holder(site, "invitation", invitation)
    if account is None and or_used:
        account = holder(site, "used invitation", invitation)
    if account is None:
        raise _no_invitation()
    return account


def apply(site: Site, values: Mapping[str, str]) -> None:
    """Ask for an account. The answer is the same whether or not the address has one.

    Someone who was invited, and has not used the link, applies like anyone else.
    """
    site.require_writable()
    fields = FormFields(values)
    email, name = fields.email().lower(), fields.text("name", 100)
    password_hash = _new_hash(fields, values)
    asked = {"name": name, "password_hash": password_hash, "standing": "pending"}
    with suppress(IntegrityError), site.database.write() as session:
        unused = update(Account).filter_by(email=email, standing="invited").values(asked)
        if session.scalar(unused.returning(Account.id)) is None:
            session.add(Account(email=email, created_at=site.now(), **asked))


def change_password(site: Site, account: Account, values: Mapping[str, str]) -> str:
    """Replace a known password, and give the secret of a new session. Other sessions end."""
    site.require_writable()
    if not _matches(account.password_hash, values.get("current_password", "")):
        raise RefusedError(403, "bad_password", "The current password is wrong.")
    password_hash = _new_hash(FormFields(values), values)
    with site.database.write() as session:
        session.get_one(Account, account.id).password_hash = password_hash
        _revoke_all(session, account, "session", "invitation")
        return _issue(site, session, account, "session")


def set_enabled(site: Site, email: str, enabled: bool) -> Standing:
    """Approve an account, or disable it and end its sessions, tokens and invitations."""
    with site.database.write() as session:
        account = _find(session, email)
        if account is None:
            raise not_found("account")
        if enabled:
            account.standing = "active" if account.password_hash else "invited"
        else:
            account.standing = "disabled"
            session.execute(delete(Credential).filter_by(account_id=account.id))
        return account.standing


def log_in(site: Site, email: str, password: str) -> str:
    """Give the secret of a new session. An unknown address takes as long as a wrong password."""
    with site.database.read() as session:
        account = _find(session, email)
    stored = account.password_hash if account else ""
    if not _matches(stored or _decoy(), password) or account is None:
        raise RefusedError(401, "bad_login", "The e-mail address or the password is wrong.")
    if account.standing != "active":
        why = "awaits approval" if account.standing == "pending" else "is disabled"
        raise RefusedError(403, f"account_{account.standing}", f"This account {why}.")
    with site.database.write() as session:
        session.execute(delete(Credential).where(Credential.expires_at < site.now()))
        return _issue(site, session, account, "session")


def log_out(site: Site, secret: str) -> None:
    """End a session."""
    with site.database.write() as session:
        session.execute(delete(Credential).filter_by(digest=_digest(secret), kind="session"))


def holder(site: Site, kind: Secret, secret: str) -> Account | None:
    """The account that a secret stands for. Looking it up leaves no trace."""
    query = (
        select(Account)
        .join(Credential)
        .where(Credential.digest == _digest(secret), Credential.kind == kind)
        .where(or_(Credential.expires_at.is_(None), Credential.expires_at > site.now()))
        .where(Account.standing != "disabled")
    )
    with site.database.read() as session:
        return session.scalar(query)


def new_token(site: Site, account: Account, label: str) -> str:
    """Make an API token, which can be read only now. A reloaded form repeats its label."""
    site.require_writable()
    fields = FormFields({"label": label})
    label = fields.text("label", 60)
    fields.raise_any()
    with site.database.write() as session:
        lock_account(session, account.id)
        own = select(Credential.label).filter_by(account_id=account.id, kind="token")
        labels = session.scalars(own).all()
        if label in labels:
            message = (
                f"You already have a token labelled {label}, so no other was made. "
                "If you have not copied it, revoke it and make a new one."
            )
            raise RefusedError(409, "duplicate_token", message)
        if len(labels) >= _MAX_TOKENS:
            message = f"You have {_MAX_TOKENS} tokens. Revoke one first."
            raise RefusedError(409, "too_many_tokens", message)
        return _issue(site, session, account, "token", label)


def tokens(site: Site, account: Account) -> Sequence[Credential]:
    """An account's API tokens, oldest first."""
    query = select(Credential).filter_by(account_id=account.id, kind="token")
    with site.database.read() as session:
        return session.scalars(query.order_by(Credential.created_at)).all()


def revoke_token(site: Site, account: Account, token_id: str) -> None:
    """Delete one of an account's tokens."""
    if is_id(token_id):
        with site.database.write() as session:
            session.execute(delete(Credential).filter_by(id=token_id, account_id=account.id))


def everyone(site: Site) -> Sequence[Account]:
    """Every account, oldest first."""
    with site.database.read() as session:
        return session.scalars(select(Account).order_by(Account.created_at)).all()


def _find(session: Session, email: str) -> Account | None:
    email = email.strip().lower()
    return session.scalar(select(Account).filter_by(email=email)) if is_email(email) else None


def _issue(site: Site, session: Session, account: Account, kind: Secret, label: str = "") -> str:
    secret = ("snl_" if kind == "token" else "") + secrets.token_urlsafe(32)
    now = site.now()
    credential = Credential(digest=_digest(secret), kind=kind, account_id=account.id, label=label)
    credential.created_at = now
    credential.expires_at = now + _LIFE[kind] if kind in _LIFE else None
    session.add(credential)
    return secret


def _revoke_all(session: Session, account: Account, *kinds: Secret) -> None:
    own = delete(Credential).filter_by(account_id=account.id)
    session.execute(own.where(Credential.kind.in_(kinds)))


def _digest(secret: str) -> str:
    """Secrets are long and random, so a fast hash keeps them as well as a slow one would."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _new_hash(fields: FormFields, values: Mapping[str, str]) -> str:
    password = values.get("password", "")
    if len(password) < MIN_PASSWORD:
        fields.complain(
            "short_password", f"Choose a password of {MIN_PASSWORD} characters or more."
        )
    fields.raise_any()
    with _hashing:
        return _hasher.hash(password)


def _matches(stored: str, password: str) -> bool:
    try:
        with _hashing:
            return _hasher.verify(stored, password)
    except VerificationError:
        return False


@cache
def _decoy() -> str:
    return _hasher.hash(secrets.token_hex())


def _no_invitation() -> RefusedError:
    message = (
        "This link has been used, or has run out. Log in if you have set your password, "
        "or else ask the organisers for another."
    )
    return RefusedError(404, "bad_invitation", message)
