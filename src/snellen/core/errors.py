"""Errors that a user can act on, and warnings that travel with a result."""

from __future__ import annotations

import importlib
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, ClassVar, Self, SupportsInt

_EXAMPLES = 3
MAX_FAULTS = 100_000  # noted one by one, before a reader gives up


@dataclass(frozen=True, slots=True)
class Notice:
    """A warning. Programs test `code`, which is stable; people read `message`."""

    code: str
    message: str


class SnellenWarning(UserWarning):
    """The category under which the Python functions issue a result's warnings."""


@dataclass(frozen=True, slots=True)
class Fault:
    """One thing that is wrong: where it is, what it is and how to mend it."""

    code: str
    source: str  # the file or option; empty if there is none
    record: str  # "line 3", "image 139"; empty if the whole source is at fault
    problem: str
    fix: str

    def __str__(self) -> str:
        where = "".join(f"{part}: " for part in (self.source, self.record) if part)
        return f"{where}{self.problem}\n  fix: {self.fix}"


class SnellenError(Exception):
    """A failure with a known cause. The command line prints it without a traceback."""

    exit_status: ClassVar[int] = 2
    faults: tuple[Fault, ...]

    def __init__(self, source: object, record: str, problem: str, fix: str, *, code: str) -> None:
        super().__init__()
        self.faults = (Fault(code, str(source), record, problem, fix),)

    @classmethod
    def of(cls, faults: Iterable[Fault]) -> Self:
        """Make one error that reports several faults."""
        error = cls.__new__(cls)
        error.faults = tuple(faults)
        return error

    @property
    def code(self) -> str:
        """The cause of the first fault."""
        return self.faults[0].code

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).of, (self.faults,)  # so that it crosses process boundaries


class InputError(SnellenError):
    """A fault in a user's file, object or option."""


class UnfinishedError(SnellenError):
    """The work could not finish, through no fault of the input. What was done is kept."""

    exit_status = 4


def bad_option(option: object, problem: str, fix: str) -> InputError:
    """Refuse an option, or the file that it names."""
    return InputError(option, "", problem, fix, code="bad_option")


def newer_format(source: object, version: object, otherwise: str = "") -> InputError:
    """Refuse something that a later release stored. `otherwise` is a way round upgrading."""
    problem = f"has format version {version}, from a newer snellen"
    fix = f"upgrade snellen, or {otherwise}" if otherwise else "upgrade snellen"
    return InputError(source, "", problem, fix, code="newer_format")


class Faults:
    """Gathers faults, so that a user sees every cause at once.

    Faults of one source and code become one fault: the first in full, then a count and a few
    more records. Leaving the `with` block raises what was gathered, and so does the fault
    that reaches `MAX_FAULTS`.
    """

    def __init__(self) -> None:
        self._first: dict[tuple[str, str], list[Fault]] = {}
        self._count: dict[tuple[str, str], int] = {}
        self._raised: tuple[Fault, ...] = ()
        self._added = 0

    def add(
        self, source: object, record: str, problem: str, fix: str, *, code: str, count: int = 1
    ) -> None:
        """Note a fault. `count` is how many records it stands for, this one included."""
        key = (str(source), code)
        self._count[key] = self._count.get(key, 0) + count
        examples = self._first.setdefault(key, [])
        if len(examples) <= _EXAMPLES:
            examples.append(Fault(code, str(source), record, problem, fix))
        self._added += 1
        if self._added >= MAX_FAULTS:
            self.raise_any()

    def absorb(self, error: InputError) -> None:
        """Note the faults of an error that was caught, unless it came from `raise_any`."""
        if error.faults is self._raised:
            return
        for fault in error.faults:
            self.add(fault.source, fault.record, fault.problem, fault.fix, code=fault.code)

    def absorb_at(self, error: InputError, source: object, record: str) -> None:
        """Note the faults of a value, under the source and the record that hold it."""
        for fault in error.faults:
            problem = f"{fault.source} {fault.problem}".lstrip()
            self.add(source, record, problem, fault.fix, code=fault.code)

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Note the faults of an `InputError` that ends this block, and go on after the block."""
        try:
            yield
        except InputError as error:
            self.absorb(error)

    def raise_any(self) -> None:
        """Raise everything gathered so far, if there is anything."""
        if self._first:
            self._raised = tuple(map(self._summary, self._first))
            raise InputError.of(self._raised) from None

    def _summary(self, key: tuple[str, str]) -> Fault:
        first, *others = self._first[key]
        more = self._count[key] - 1
        if not more:
            return first
        records = [fault.record for fault in others if fault.record]
        named = f": {some(records, total=more)}" if records else ""
        least = "at least " * (self._added >= MAX_FAULTS)
        return replace(first, problem=f"{first.problem} (and {least}{more:,} more like it{named})")

    def __bool__(self) -> bool:
        return bool(self._first)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, InputError):
            self.absorb(error)
        if error is None or isinstance(error, InputError):
            self.raise_any()


def some(items: Iterable[object], limit: int = 5, *, total: int | None = None) -> str:
    """List the first few items for a message: ``a, b, c and more``."""
    listed = [str(item) for item in items]
    shown = listed[:limit]
    return ", ".join(shown) + " and more" * (max(total or 0, len(listed)) > len(shown))


def counted(count: SupportsInt, noun: str, plural: str = "") -> str:
    """Give ``1 image`` or ``2,000 images``."""
    return f"{int(count):,} {noun if count == 1 else plural or noun + 's'}"


def shown(value: object, limit: int = 60) -> str:
    """Quote a user's value for a message: on one line, and cut short if it is long."""
    try:
        text = repr(value.tolist() if hasattr(value, "tolist") else value)
    except (RecursionError, ValueError):  # nested too deeply, or an integer of vast length
        text = f"a {type(value).__name__}"
    text = text if isinstance(value, str) else re.sub(r"\bnan\b", "NaN", text)
    return text if len(text) <= limit else text[: limit - 3] + "..."


def one_line(error: Exception) -> str:
    """Another library's message, cut short."""
    return " ".join(str(error).split())[:300] or type(error).__name__


def suggest(name: str, known: Collection[str]) -> str:
    """The fix for a name that is not among the known ones."""
    from difflib import get_close_matches

    folded = {key.casefold(): key for key in known}
    if close := get_close_matches(name.casefold(), folded, n=1, cutoff=0.75):
        return f"did you mean {shown(folded[close[0]])}?"
    return f"use one of {some(known, 15)}"


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SnellenError(
            "",
            "",
            f"this needs the '{extra}' extra, but {module} cannot be imported ({error})",
            f"pip install 'snellen[{extra}]', or in a checkout: pip install '.[{extra}]'",
            code="missing_extra",
        ) from None
