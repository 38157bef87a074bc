"""Scoring an upload, and keeping only what may ever leave the server.

Faults and warnings are spelt out only when they come from a board's public files. Once the
labels have been read, a message could quote them: then the sender gets the cause's code alone,
and the words go to the operator's log. Even a warning's code is released only with the scores.
"""

from __future__ import annotations

import hashlib
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from msgspec import Struct

from snellen.api.pipeline import LOW_COVERAGE, evaluate, validate
from snellen.api.registry import find_benchmark
from snellen.clients.uploads import check_form, without_flags
from snellen.core.benchmark import Scorecard
from snellen.core.context import Context
from snellen.core.errors import Fault, InputError, Notice
from snellen.core.source import Source
from snellen.server.config import HeldOut
from snellen.server.scoring.aggregating import aggregates_in_parts, aggregates_of, is_held_out
from snellen.server.store.aggregates import Aggregates

_LABELS, _PUBLIC = "<the labels>", "<the public files>"
_WITHHELD = (
    "The details could reveal hidden labels, so they are not shown. "
    "`snellen check` gives them, on data that you hold."
)
_MAX_MESSAGE, _MAX_ID = 2000, 300


class UploadedFile(Struct, frozen=True):
    """A file to score: on the disk with its checksum, or in memory."""

    name: str
    path: str | None = None
    sha256: str | None = None
    data: bytes | None = None


class ScoringTask(Struct, frozen=True):
    """All that a child process needs."""

    benchmark: str
    truth: str
    public: str | None
    options: dict[str, object]
    files: list[UploadedFile]
    retained: bool  # if not: no intervals, no file written and no content in the log
    held_out: HeldOut | None = None
    min_coverage: float = 0
    strict: bool = False  # stop if the public check warns
    withdrawn: frozenset[str] = frozenset()  # samples that are known to have left the labels
    accepted_before: bool = False  # so any sample of its own that is unknown now was withdrawn
    rival: tuple[list[UploadedFile], str] | None = None  # only test against these, in this metric


class ScoringOutcome(Struct, frozen=True):
    """How scoring ended. `crashed` is worth another try; `failed` is not. `held` is `strict`'s."""

    state: Literal["scored", "held", "refused", "failed", "crashed"]
    aggregates: Aggregates | None = None
    errors: Sequence[Notice] = ()
    warnings: Sequence[Notice] = ()
    log: str = ""  # for the operator alone
    withdrawn: Sequence[str] = ()  # the samples newly found to be
    alike: bool | None = None  # the outcome of a test against a rival


def our_fault(code: str, cause: str, log: str = "", *, retry: bool = False) -> ScoringOutcome:
    """A failure that is not the sender's."""
    notice = Notice(code, f"{cause} This costs no quota. If it happens again, tell the organisers.")
    return ScoringOutcome("crashed" if retry else "failed", errors=[notice], log=log)


def score(task: ScoringTask) -> ScoringOutcome:
    """Check an upload against the public files, then score it against the labels."""
    try:
        return _score(task)
    except MemoryError:
        return our_fault("memory_limit", "Scoring needed more memory than this server allows.")
    except Exception as error:
        where = "".join(traceback.format_tb(error.__traceback__))
        log = f"{where}{type(error).__name__}" + (f": {error}" if task.retained else "")
        return our_fault("internal_error", "The server could not score this.", log, retry=True)


def _score(task: ScoringTask) -> ScoringOutcome:
    files = [*task.files, *(task.rival[0] if task.rival else ())]
    if damaged := [one.name for one in files if not _is_intact(one)]:
        cause = "The server could not read back the stored upload."
        return our_fault("upload_damaged", cause, f"missing or changed: {damaged}", retry=True)
    if task.rival:
        return ScoringOutcome("scored", alike=_are_alike(task, *task.rival))
    withdrawn = _Withdrawn(task)
    try:
        checked = _check(task, withdrawn)
    except InputError as error:
        return _refusal(task, error, spelt_out=True)
    warnings = [Notice(one.code, _tidy(one.message, task)) for one in checked]
    if warnings and task.strict:
        return ScoringOutcome("held", warnings=warnings)
    try:
        # What the public files list and the labels lack has been withdrawn too.
        card = _evaluate(task, task.files, _any_sample if task.public else withdrawn)
    except InputError as error:
        malformed = _malformed(_sources(task.files))
        is_safe = malformed is not None or error.code == LOW_COVERAGE
        return _refusal(task, malformed or error, spelt_out=is_safe)
    unseen = [one for one in card.warnings if one not in checked]
    log = "\n".join(f"{one.code}: {one.message}" if task.retained else one.code for one in unseen)
    card = replace(card, warnings=tuple(unseen))
    if task.held_out:
        aggregates = aggregates_in_parts(card, task.held_out)
    else:
        aggregates = aggregates_of(card, task.retained)
    return ScoringOutcome("scored", aggregates, (), warnings, log, sorted(withdrawn.found))


class _Withdrawn:
    """Says whether a sample that the board's files lack was once in them."""

    def __init__(self, task: ScoringTask) -> None:
        self._task = task
        self.found: set[str] = set()

    def __call__(self, sample: str) -> bool:
        if self._task.accepted_before and sample.isprintable() and len(sample) <= _MAX_ID:
            self.found.add(sample)
        return self._task.accepted_before or sample in self._task.withdrawn


def _any_sample(sample: str) -> bool:
    return True


def _sources(files: Sequence[UploadedFile]) -> list[Source]:
    return [
        Source(one.name, Path(one.path) if one.path else None, one.data, upload=True)
        for one in files
    ]


def _check(task: ScoringTask, withdrawn: Callable[[str], bool]) -> list[Notice]:
    """Raise the faults that the public files show, and give their warnings."""
    rules, context = find_benchmark(task.benchmark), Context(is_withdrawn=withdrawn)
    if task.public:
        public, options = Source(_PUBLIC, Path(task.public)), rules.options.parse(task.options)
        validate(rules, public, _sources(task.files), options, context)
    return context.warnings


def _evaluate(
    task: ScoringTask, files: Sequence[UploadedFile], withdrawn: Callable[[str], bool]
) -> Scorecard:
    rules, truth = find_benchmark(task.benchmark), Source(_LABELS, Path(task.truth))
    context = Context(is_withdrawn=withdrawn, min_coverage=task.min_coverage)
    return evaluate(rules, truth, _sources(files), rules.options.parse(task.options), context)


def _are_alike(task: ScoringTask, rival: Sequence[UploadedFile], metric: str) -> bool:
    """Test two uploads as `snellen compare` would, on the part that decides the final ranks."""
    from snellen.analysis.pairing import align, pair_up
    from snellen.analysis.resampling import Bootstrap

    cards = [_evaluate(task, files, _any_sample) for files in (task.files, rival)]
    models = [card.evidence for card in align(cards, common=True)[0]]
    keep = is_held_out(models[0], task.held_out) if task.held_out else None
    _, (found,) = pair_up(cards[0].rules, models, [metric], Bootstrap(threaded=False), keep)
    return not found.metrics[metric].significant


def _is_intact(file: UploadedFile) -> bool:
    if file.path is None:
        return True
    try:
        with Path(file.path).open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest() == file.sha256
    except OSError:
        return False


def _malformed(sources: Sequence[Source]) -> InputError | None:
    """Find a fault that lies in an upload alone, such as broken JSON. It can quote no label."""
    try:
        for source in sources:
            check_form(source)
    except InputError as error:
        return error
    return None


def _refusal(task: ScoringTask, error: InputError, *, spelt_out: bool) -> ScoringOutcome:
    if ours := [fault for fault in error.faults if _blames_the_board(fault, task)]:
        log = "\n".join(str(fault) if task.retained else fault.code for fault in ours)
        return our_fault("board_broken", "The server's own files for this board are at fault.", log)
    if spelt_out:
        errors = [Notice(fault.code, _tidy(str(fault), task)) for fault in error.faults]
        return ScoringOutcome("refused", errors=errors)
    codes = dict.fromkeys(fault.code for fault in error.faults)
    errors = [Notice(code, f"Refused: {code.replace('_', ' ')}. {_WITHHELD}") for code in codes]
    return ScoringOutcome("refused", errors=errors, log=str(error) if task.retained else "")


def _blames_the_board(fault: Fault, task: ScoringTask) -> bool:
    if any(fault.source == one.name for one in task.files):
        return False
    return fault.source.startswith((_LABELS, _PUBLIC, "--", *_paths(task)))


def _paths(task: ScoringTask) -> list[str]:
    values = [task.truth, task.public, *task.options.values()]
    return [value for value in values if isinstance(value, str) and Path(value).is_absolute()]


def _tidy(message: str, task: ScoringTask) -> str:
    """Take the server's paths out of a message, and make it fit to store."""
    for path in _paths(task):
        message = message.replace(path, _PUBLIC)
    for file in task.files:
        message = message.replace(file.path or file.name, file.name)
    return without_flags(message)[:_MAX_MESSAGE].encode(errors="backslashreplace").decode()
