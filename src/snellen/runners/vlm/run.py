"""A whole run: resumed from its journal, here or on workers."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from snellen.clients.fan_out import with_remainder
from snellen.core.context import Context
from snellen.core.errors import InputError, UnfinishedError
from snellen.core.source import Source
from snellen.formats.files import read_bytes
from snellen.formats.journal import Journal
from snellen.runners.vlm.requests import Answerer, Deliver, Outcome, Request


def answer_all(
    answerer: Answerer, requests: Sequence[Request], journal: Journal[Outcome], context: Context
) -> dict[str, Outcome]:
    """Get every request's outcome, by key, or raise `UnfinishedError` with what is left.

    Each reply goes into the journal as it comes. A request that has an error in place of a reply
    does not, so that a later run tries it again.
    """
    entries = {request.key: _entry(request) for request in requests}
    outcomes = {key: journal.done[name] for key, name in entries.items() if name in journal.done}
    waiting = [request for request in requests if request.key not in outcomes]
    counting = threading.Lock()
    with context.progress("Answering", len(waiting)) as advance:

        def deliver(key: str, outcome: Outcome) -> None:
            if outcome.text is not None:
                journal.add(entries[key], outcome)
            with counting:
                outcomes[key] = outcome
                advance(1)

        try:
            if waiting and context.workers.remote:
                _on_workers(answerer, waiting, deliver, context)
            elif waiting:
                answerer.answer(waiting, deliver)
        except UnfinishedError as error:
            left = sum(name not in journal.done for name in entries.values())
            remainder = f"Questions left: {left:,} of {len(requests):,}"
            raise with_remainder(error, remainder) from None
    return outcomes


def _entry(request: Request) -> str:
    """Name a reply in the journal, so that it is not reused for another question or image."""
    digest = hashlib.sha256(request.prompt.encode(errors="replace"))
    with suppress(InputError):  # the answerer reports an image that cannot be read
        digest.update(read_bytes(request.image))
    return f"{request.key}#{digest.hexdigest()[:12]}"


def _on_workers(
    answerer: Answerer, requests: Sequence[Request], deliver: Deliver, context: Context
) -> None:
    size = answerer.batch_size
    starts = range(0, len(requests), size)
    batches = (list(_with_pixels(requests[start : start + size], deliver)) for start in starts)
    for outcomes, error in context.workers.map(partial(_answer_batch, answerer), batches):
        for key, outcome in outcomes.items():
            deliver(key, outcome)
        if error:
            raise error


def _with_pixels(requests: Sequence[Request], deliver: Deliver) -> Iterator[Request]:
    """Read the images here, so that workers need no shared disk."""
    for request in requests:
        try:
            image = Source(request.image.name, data=read_bytes(request.image))
        except InputError as error:
            deliver(request.key, Outcome.of_bad_image(error))
        else:
            yield replace(request, image=image)


def _answer_batch(
    answerer: Answerer, batch: Sequence[Request]
) -> tuple[dict[str, Outcome], UnfinishedError | None]:
    outcomes: dict[str, Outcome] = {}
    try:
        answerer.answer(batch, outcomes.__setitem__)
    except UnfinishedError as error:
        return outcomes, error
    return outcomes, None
