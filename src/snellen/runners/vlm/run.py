"""Every question of a run, on the resumable loop."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from snellen.clients.fan_out import SampleFailures, with_remainder
from snellen.core.context import Context
from snellen.core.errors import InputError, UnfinishedError
from snellen.core.source import Source
from snellen.formats.files import read_bytes
from snellen.formats.journal import Journal
from snellen.runners.loop import Work, run_items
from snellen.runners.vlm.requests import Answerer, Deliver, ImageQuestion, Outcome


def answer_all(
    answerer: Answerer,
    requests: Sequence[ImageQuestion],
    journal: Journal[Outcome],
    context: Context,
) -> dict[str, Outcome]:
    """Get every request's outcome, by key, or raise `UnfinishedError` with what is left.

    Each reply goes into the journal as it comes. A request that has an error in place of a reply
    does not, so that a later run tries it again. If most are such, the run has not finished.
    """
    entries = {request.key: _entry(request) for request in requests}
    failures = SampleFailures(
        str(answerer.settings().get("model", "")), len(requests), "no_answers"
    )

    def has_reply(key: str, outcome: Outcome) -> bool:
        if outcome.text is None:
            failures.add(outcome.error, any_success=bool(journal.done))
        return outcome.text is not None

    work = Work("Answering", answerer.answer, answerer.batch_size, has_reply, _with_pixels)
    try:
        return run_items(work, {one.key: one for one in requests}, entries, journal, context)
    except UnfinishedError as error:
        left = sum(name not in journal.done for name in entries.values())
        raise with_remainder(error, f"Questions left: {left:,} of {len(requests):,}") from None


def _entry(request: ImageQuestion) -> str:
    """Name a reply in the journal, so that it is not reused for another question or image."""
    digest = hashlib.sha256(request.prompt.encode(errors="replace"))
    with suppress(InputError):  # the answerer reports an image that cannot be read
        digest.update(read_bytes(request.image))
    return f"{request.key}#{digest.hexdigest()[:12]}"


def _with_pixels(requests: Sequence[ImageQuestion], deliver: Deliver) -> Iterator[ImageQuestion]:
    """Read the images here, so that workers need no shared disk."""
    for request in requests:
        try:
            image = Source(request.image.name, data=read_bytes(request.image))
        except InputError as error:
            deliver(request.key, Outcome.of_bad_image(error))
        else:
            yield replace(request, image=image)
