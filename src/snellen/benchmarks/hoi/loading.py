"""Finding an HOI file by its content, and loading it whatever its container."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from snellen.benchmarks.hoi.fields import Fields, brief
from snellen.core.errors import Faults, InputError, newer_format
from snellen.core.source import Source
from snellen.formats.blame import Blame
from snellen.formats.files import read_head
from snellen.formats.json import read_json
from snellen.formats.pickle import is_pickle, read_pickle
from snellen.formats.python_repr import parse_repr
from snellen.formats.text import head_text, read_text
from snellen.formats.tree import Tree, is_tree, is_zip, open_tree
from snellen.formats.values import as_array

UPLOAD_VERSION = 1
_DATA_FILE = re.compile(r".*\.(pkl|pickle|p|json|jsonl)(\.gz)?", re.IGNORECASE)
FOLDER_DEPTH = 3


class CacheTemplate(dict[str, object]):
    """Stands in for the record class of UPT and SCG, in which an absent key is a zero score."""

    __slots__ = ()


_RECORD_CLASSES = {(module, "CacheTemplate"): CacheTemplate for module in ("utils", "__main__")}


def pick(source: Source, looks_right: Callable[[str], bool], what: str, prefer: str = "") -> Source:
    """The file itself, or the one file in a folder or zip whose start looks right.

    Among several, the only one whose name starts with `prefer` is taken.
    """
    if not is_tree(source):
        return source
    with open_tree(source) as tree:
        names = tree.list(FOLDER_DEPTH)
        if is_zip(source) and any(name.endswith("/data.pkl") for name in names):
            fix = "torch.load it, and save it again with pickle.dump"
            raise InputError(source, "", "was written by torch.save", fix, code="wrong_format")
        found = candidates(tree, looks_right)
        preferred = [name for name in found if PurePosixPath(name).name.startswith(prefer)]
        return tree.only(preferred if len(preferred) == 1 else found, what)


def candidates(tree: Tree, looks_right: Callable[[str], bool]) -> list[str]:
    """The data files whose start looks right."""
    names = filter(_DATA_FILE.fullmatch, tree.list(FOLDER_DEPTH))
    return [name for name in names if looks_right(head_text(tree.file(name)))]


def beside(given: Source, chosen: Source, patterns: Sequence[str]) -> Source | None:
    """A companion of the file `chosen` from `given`, by the first pattern that finds any.

    A pattern is relative to that file's folder, and also finds a gzipped file.
    """
    if chosen.upload:
        return None
    for pattern in patterns:
        spellings = (pattern, f"{pattern}.gz")
        if chosen.path is not None:
            paths = sorted(path for one in spellings for path in chosen.path.parent.glob(one))
            found = [Source.of(path, "") for path in paths]
        elif is_zip(given):
            with open_tree(given) as tree:
                tails = [PurePosixPath(one).name for one in spellings]
                names = [n for n in tree.names if any(map(PurePosixPath(n).match, tails))]
                found = [tree.file(name) for name in names]
        else:
            return None
        if len(found) > 1 and "*" in pattern:
            problem = f"has several files like {pattern} beside it: {', '.join(map(str, found))}"
            raise InputError(chosen, "", problem, "name one by option", code="ambiguous")
        if found:
            return found[0]
    return None


def load(
    source: Source, *, tables: bool = False, take: Callable[[list[Any]], None] | None = None
) -> object:
    """Read a pickle, JSON, JSON Lines or CDN's printed results. A loaded object stays as it is.

    `tables` is for callers that read every list of dicts with `Fields.nested`. `take` is as
    in `read_pickle`.
    """
    if source.is_loaded:
        return source.value
    head = read_head(source, 16)
    if is_pickle(head):
        return read_pickle(source, _RECORD_CLASSES, tables=tables, take=take)
    if head.startswith(b"MATLAB"):
        fix = (
            "only HICO-DET predictions may be: give the folder of detections_01.mat to "
            "detections_80.mat, which `snellen submit` converts for a server"
        )
        raise InputError(source, "", "is a MATLAB file", fix, code="wrong_format")
    value = read_text(source) if head.startswith(b"{'") else read_json(source)
    return parse_repr(source, value) if isinstance(value, str) else value


def unwrap_upload(source: Source, value: object, form: str, key: str) -> object:
    """The records inside the JSON upload form; any other value as it is."""
    if not isinstance(value, Mapping) or not isinstance(value.get("format"), str):
        return value
    if value["format"] != form:
        problem, fix = f"has the format {brief(value['format'])}", f"give a {form} file"
        raise InputError(source, "", problem, fix, code="wrong_format")
    version = value.get("version")
    if not isinstance(version, int):
        problem, fix = f"has the version {brief(version)}", f'write "version": {UPLOAD_VERSION}'
        raise InputError(source, "", problem, fix, code="wrong_format")
    if version > UPLOAD_VERSION:
        raise newer_format(source, brief(version))
    return value.get(key)


def records_of(source: Source, value: object, what: str, faults: Faults) -> Fields:
    """A list of dicts. One dict, as JSON Lines of one line gives, is a list of one."""
    rows = [value] if isinstance(value, Mapping) else value
    if not isinstance(rows, list | tuple):
        problem = f"holds {brief(value)}, not {what}"
        raise InputError(source, "", problem, "see docs/hoi.md for the layouts", code="bad_layout")
    return Fields.of(rows, Blame(source.name, lambda row: f"record {row + 1}", faults))


def detached(value: Any) -> object:
    """Copy a user's record, with tensors as arrays, so that it pickles and shares no memory."""
    if isinstance(value, Mapping):
        kind = CacheTemplate if is_template(type(value)) else dict
        return kind({key: detached(item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return [detached(item) for item in value]
    if hasattr(value, "shape"):
        array = as_array(value)
        return array.copy() if array.ndim else array.item()
    return value


def is_template(kind: type) -> bool:
    """Whether this is UPT's and SCG's record class, theirs or our stand-in."""
    return kind.__name__ == CacheTemplate.__name__
