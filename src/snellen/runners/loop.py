"""The loop of every run: skip what the journal has, and do the rest here or on workers."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeAlias, TypeVar

from snellen.core.context import Context
from snellen.core.errors import UnfinishedError
from snellen.formats.journal import Journal

Item = TypeVar("Item")
Result = TypeVar("Result")
Deliver: TypeAlias = Callable[[str, Result], None]  # takes an item's key and its result


@dataclass(frozen=True, slots=True)
class Work(Generic[Item, Result]):
    """How items become results."""

    label: str  # of the progress bar
    do: Callable[[Sequence[Item], Deliver[Result]], None]  # it must pickle if workers are remote
    batch_size: int  # how many items go to a remote worker at once
    is_final: Callable[[str, Result], bool]  # false for a failure that a later run tries again
    pack: Callable[[Sequence[Item], Deliver[Result]], Iterable[Item]] = lambda batch, _: batch


def run_items(
    work: Work[Item, Result],
    items: Mapping[str, Item],
    entries: Mapping[str, str],
    journal: Journal[Any],
    context: Context,
) -> dict[str, Result]:
    """Get each item's result, by key. Final results go into the journal as they come.

    `entries` names each item in the journal. A name changes with the item's content, so that an
    item that has changed since an earlier run is done again.
    """
    results = {key: journal.done[name] for key, name in entries.items() if name in journal.done}
    waiting = [item for key, item in items.items() if key not in results]
    counting = threading.Lock()
    with context.progress(work.label, len(items)) as advance:
        advance(len(results))

        def deliver(key: str, result: Result) -> None:
            if work.is_final(key, result):
                journal.add(entries[key], result)
            with counting:
                results[key] = result
                advance(1)

        if waiting and context.workers.remote:
            size = work.batch_size
            starts = range(0, len(waiting), size)
            batches = (list(work.pack(waiting[at : at + size], deliver)) for at in starts)
            for done, error in context.workers.map(partial(_do_batch, work.do), batches):
                for key, result in done.items():
                    deliver(key, result)
                if error:
                    raise error
        elif waiting:
            work.do(waiting, deliver)
    return {key: results[key] for key in items}


def _do_batch(
    do: Callable[[Sequence[Item], Deliver[Result]], None], batch: Sequence[Item]
) -> tuple[dict[str, Result], UnfinishedError | None]:
    """Run in a worker. What was done before a failure comes back with it, and so is kept."""
    done: dict[str, Result] = {}
    try:
        do(batch, done.__setitem__)
    except UnfinishedError as error:
        return done, error
    return done, None
