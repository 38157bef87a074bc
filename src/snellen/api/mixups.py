"""When reading fails, see whether the arguments were swapped or belong to another benchmark."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from snellen.api.registry import installed_benchmarks
from snellen.core.benchmark import AnyBenchmark
from snellen.core.errors import Fault, InputError
from snellen.core.source import Source
from snellen.formats.text import head_text

_MEMBERS_TRIED = 12
_ARGUMENT = {"truth": "TRUTH", "predictions": "PRED"}


@contextmanager
def explaining_mixups(
    rules: AnyBenchmark, truth: Source, predictions: Sequence[Source]
) -> Iterator[None]:
    """Put the mix-up, if there is one, before the faults that it caused."""
    try:
        yield
    except InputError as error:
        given = [(truth, "truth"), *((source, "predictions") for source in predictions)]
        for source, role in given:
            blamed = any(fault.source.startswith(source.name) for fault in error.faults)
            other = predictions[0] if role == "truth" else truth
            if blamed and (fault := _mixup(rules, source, role, other)):
                raise InputError.of([fault, *error.faults]) from None
        raise


def _mixup(rules: AnyBenchmark, source: Source, role: str, other: Source) -> Fault | None:
    heads = _heads(source)
    roles = _roles(rules, heads)
    if not heads and source.is_folder and _roles(rules, theirs := _heads(other)) == [role]:
        # Text files of detections could be anything, but a data set in PRED's place is plain.
        roles = ["predictions"] if role == "truth" and "{" not in theirs[0] else []
    if role in roles or not (heads or roles):
        return None
    if roles:
        problem = f"was given as {_ARGUMENT[role]}, but looks like {rules.title} {roles[0]}"
        if _roles(rules, _heads(other)) == roles:  # two of a kind: swapping would not help
            fix = f"give the {role} in its place"
            return Fault("wrong_role", source.name, "", problem, fix)
        fix = f"give the truth first and the predictions after it: {rules.name} TRUTH PRED"
        return Fault("swapped_arguments", source.name, "", problem, fix)
    for another in installed_benchmarks():
        if roles := _roles(another, heads):
            problem = f"looks like {another.title} {roles[0]}, not {rules.title} {role}"
            fix = f"name the benchmark {another.name}, or give a {rules.title} file"
            return Fault("wrong_benchmark", source.name, "", problem, fix)
    return None


def _roles(rules: AnyBenchmark, heads: Sequence[str]) -> list[str]:
    return sorted({role for role in map(rules.recognise, heads) if role})


def _heads(source: Source) -> list[str]:
    """The start of a file, or of a few files in a folder or archive."""
    from snellen.formats.tree import is_tree, open_tree

    try:
        if source.is_loaded:
            return []
        if not is_tree(source):
            return [head_text(source)]
        with open_tree(source) as tree:
            data = (".json", ".jsonl", ".pkl", ".csv", ".npy", ".xml", ".yaml")
            names = [name for name in tree.list(3) if name.removesuffix(".gz").endswith(data)]
            return [tree.head(name) for name in names[:_MEMBERS_TRIED]]
    except InputError:
        return []
