"""Finding the sample files of a truth or of the public download, which share one layout."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath

from snellen.benchmarks.grit.tasks import SUBSETS, TASKS, find_task
from snellen.core.errors import InputError, some
from snellen.core.source import Source
from snellen.formats.tree import Tree, is_tree, open_tree

PUBLIC = "public"
"""Where a built truth keeps the part that may be handed out."""

SUFFIXES = (".json", ".jsonl", ".json.gz", ".jsonl.gz")
_SAMPLE_FILE = re.compile(rf"(.*?)(?:samples/([^/]+)/)?(?:{'|'.join(TASKS)})\.jsonl?(?:\.gz)?")


@dataclass(frozen=True, slots=True)
class ExamLayout:
    """One subset's task files, and what lies beside their `samples` folder."""

    subset: str | None  # unknown for loose files and loaded objects
    files: Mapping[str, Source]  # by task, in the order of TASKS
    tree: Tree | None = None
    prefix: str = ""  # the folder of `tree` that holds `samples`

    @property
    def images(self) -> Path:
        """The folder that image ids start from. In an archive, it is only a name."""
        source = self.tree.source if self.tree else None
        if source is None or source.path is None or not source.is_folder:
            return Path("images")
        own, public = (source.path / self.prefix / side / "images" for side in ("", PUBLIC))
        return public if public.is_dir() and not own.is_dir() else own

    def beside(self, name: str) -> Source | None:
        """A file such as ``lemma2groups.json``, if it is there or in the public part."""
        for path in (self.prefix + name, f"{self.prefix}{PUBLIC}/{name}"):
            if self.tree is not None and path in self.tree:
                return self.tree.file(path)
        return None


@contextmanager
def open_layout(
    source: Source, subset: str | None, preferred: str | None = None
) -> Iterator[ExamLayout]:
    """Take the root, its zip, a folder or task file inside it, or a mapping of tasks to records.

    `subset` must be there; `preferred` only decides between two that are.
    """
    if source.is_loaded:
        yield ExamLayout(subset, loaded_tasks(source))
        return
    only = None if is_tree(source) else {task_of_file(source): source}
    root, inside = _root_above(source, is_file=only is not None)
    if subset and inside and subset != inside:
        problem = f"is in the {inside} subset, not in {subset}"
        raise InputError(source, "", problem, "leave out --subset", code="missing_file")
    if only is not None and root is source:
        yield ExamLayout(subset, only)
        return
    with open_tree(root) as tree:
        prefix, subset = _choose(tree, subset or inside, preferred)
        folder = f"{prefix}samples/{subset}/"
        files = only or task_files(tree, folder) or task_files(tree, prefix)
        yield ExamLayout(subset, files, tree, prefix)


def subsets_in(root: Source) -> list[str]:
    """The subsets that a root holds, of which there must be one."""
    with open_tree(root) as tree:
        if subsets := sorted({subset for _, subset in _places(tree) if subset}):
            return subsets
        raise _no_samples(tree)


def _no_samples(tree: Tree) -> InputError:
    problem = f"holds no GRIT samples (found: {some(tree.list(2), 8) or 'nothing'})"
    fix = "give the folder that holds samples/SUBSET/TASK.json"
    return InputError(tree.source, "", problem, fix, code="missing_file")


def loaded_tasks(source: Source, other_keys: tuple[str, ...] = ()) -> dict[str, Source]:
    """Split a mapping from each task to its records, or to the path of their file."""
    if not isinstance(source.value, Mapping):
        problem = f"is a {type(source.value).__name__}"
        fix = 'pass a path, or a mapping from task to records: {"vqa": [...]}'
        raise InputError(source, "", problem, fix, code="bad_type")
    given = {}
    for key, value in source.value.items():
        if key in other_keys:
            continue
        if (task := find_task(key, source).name) in given:
            problem, fix = f"has {task} under two names", "keep one of them"
            raise InputError(source, "", problem, fix, code="ambiguous")
        given[task] = Source.of(value, f"{source.name.strip('<>')} {key}")
    return {task: given[task] for task in TASKS if task in given}


def task_of_file(source: Source) -> str:
    """The task of a loose file, from its name."""
    name = PurePath(source.name).name.lower()
    named = [task for task in TASKS if task in name]
    if len(named) != 1:
        problem = "is not a folder or a zip, and its name does not say which GRIT task it holds"
        fix = f"name it after one of {', '.join(TASKS)}; or give the whole folder or zip"
        raise InputError(source, "", problem, fix, code="misnamed_file")
    return named[0]


def task_files(tree: Tree, folder: str) -> dict[str, Source]:
    """The task files that lie directly in one folder of a tree."""
    files = {}
    for task in TASKS:
        if names := [name for end in SUFFIXES if (name := folder + task + end) in tree]:
            files[task] = tree.only(names, f"the {task} file")
    return files


def _root_above(source: Source, *, is_file: bool) -> tuple[Source, str | None]:
    """Climb from a place under ``samples/`` to the root, and say which subset it was in."""
    if source.path is None or not (is_file or source.is_folder):
        return source, None
    folder = source.path.absolute().parent if is_file else source.path.absolute()
    if folder.parent.name == "samples" and folder.name in SUBSETS:
        return Source.of(folder.parent.parent, "truth"), folder.name
    if folder.name == "samples" and any((folder / subset).is_dir() for subset in SUBSETS):
        return (source if is_file else Source.of(folder.parent, "truth")), None
    return source, None


def _choose(tree: Tree, subset: str | None, preferred: str | None) -> tuple[str, str | None]:
    places = _places(tree)
    if not places:
        raise _no_samples(tree)
    described = some(f"{prefix}samples/{name}" if name else prefix for prefix, name in places)
    fitting = [place for place in places if subset is None or place[1] in (subset, None)]
    fitting = [place for place in fitting if place[1] == preferred] or fitting
    if not fitting:
        problem = f"has no {subset} subset, only {described}"
        raise InputError(tree.source, "", problem, "leave out --subset", code="missing_file")
    if len(fitting) > 1:
        problem, fix = f"holds several sets of samples: {described}", "name one, or give --subset"
        raise InputError(tree.source, "", problem, fix, code="ambiguous")
    return fitting[0][0], fitting[0][1] or subset


def _places(tree: Tree) -> list[tuple[str, str | None]]:
    """Each root and subset with task files. Trying the usual ones first spares walking images."""
    usual: list[tuple[str, str | None]] = [
        (prefix, subset)
        for prefix in ("", "GRIT/")
        for subset in SUBSETS
        if any(f"{prefix}samples/{subset}/{task}.json" in tree for task in TASKS)
    ]
    if usual:
        return usual
    matches = [found for found in map(_SAMPLE_FILE.fullmatch, tree.list(4)) if found]
    places = list(dict.fromkeys((m[1], m[2]) for m in matches if m[1][-1:] in ("", "/")))
    copies = {(f"{prefix}{PUBLIC}/", subset) for prefix, subset in places}  # of a built truth
    return [place for place in places if place[1] and place not in copies] or places
