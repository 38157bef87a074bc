"""Finding the parts of a submission: in a zip, a folder, loose files or a loaded mapping."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import PurePath

from snellen.benchmarks.grit.layout import SUFFIXES, loaded_tasks, task_files, task_of_file
from snellen.benchmarks.grit.tasks import SUBSETS, TASKS, likely_task
from snellen.core.context import Context
from snellen.core.errors import Fault, Faults, InputError, counted, shown, some
from snellen.core.source import Source
from snellen.formats.json import read_json
from snellen.formats.tree import Tree, is_tree, open_tree
from snellen.formats.values import as_finite

PARAMS_FILE = "params.json"
PARAMS_KEY = "params_in_millions"
_MAX_PARAMS = 1e9
_KNOWN_FILES = frozenset([PARAMS_FILE, *(task + end for task in TASKS for end in SUFFIXES)])


@dataclass(frozen=True, slots=True)
class Audit:
    """Where the findings about a submission go."""

    faults: Faults
    context: Context
    strict: bool  # as `check` is: what scoring would only warn of is a fault
    repacking: bool  # the files will get a new folder, so the name of this one does not matter

    def doubt(self, source: object, record: str, problem: str, fix: str, *, code: str) -> None:
        """Note something that the official scorer passes over, but that was surely not meant."""
        if self.strict:
            self.faults.add(source, record, problem, fix, code=code)
        else:
            text = str(Fault(code, str(source), record, problem, fix))
            self.context.warn(code, text.replace("\n  fix: ", ". To mend it, ") + ".")


@dataclass(frozen=True, slots=True)
class TaskFile:
    """One task's predictions, and the folder that their `normal` paths start from."""

    source: Source
    tree: Tree | None = None
    normals: str = ""


@dataclass(slots=True)
class SubmissionParts:
    """The parts found so far."""

    files: dict[str, TaskFile] = field(default_factory=dict)
    params: float | None = None


@contextmanager
def open_entry(
    sources: Sequence[Source], subset: str | None, audit: Audit
) -> Iterator[SubmissionParts]:
    """Gather the task files of all the sources. `subset` is the truth's, if known."""
    entry = SubmissionParts()
    with ExitStack() as stack:
        for source in sources:
            if source.is_loaded:
                found = _from_mapping(source, entry, audit)
            elif is_tree(source):
                found = _from_tree(stack.enter_context(open_tree(source)), subset, entry, audit)
            else:
                found = _from_file(source, stack, entry, audit)
            for task, file in found.items():
                if entry.files.setdefault(task, file) is not file:
                    problem = f"holds {task} predictions, as {entry.files[task].source} does"
                    audit.faults.add(file.source, "", problem, "give one", code="ambiguous")
        yield entry


def named_subset(sources: Sequence[Source]) -> str | None:
    """The subset that a submission's folder is named after, if any."""
    for source in filter(is_tree, sources):
        with open_tree(source) as tree:
            folders = _folders(tree)
        name = PurePath(folders[0] or source.name).name if folders else None
        if name in SUBSETS:
            return name
    return None


def parse_params(value: object, source: object) -> float:
    """A parameter count in millions."""
    count = as_finite(value)
    if count is None or not 0 <= count <= _MAX_PARAMS:
        fix = f'give the count in millions, such as {{"{PARAMS_KEY}": 236}}'
        raise InputError(source, "", f"{PARAMS_KEY} is {shown(value)}", fix, code="bad_params")
    return count


def _read_params(file: Source, entry: SubmissionParts, audit: Audit) -> None:
    with audit.faults.catching():
        content = read_json(file)
        value = content.get(PARAMS_KEY) if isinstance(content, Mapping) else None
        count = parse_params(value, file)
        entry.params = count if entry.params is None else entry.params  # the first one stated


def _from_mapping(source: Source, entry: SubmissionParts, audit: Audit) -> dict[str, TaskFile]:
    files = loaded_tasks(source, (PARAMS_KEY,))
    if PARAMS_KEY in source.value:
        _read_params(source, entry, audit)
    return {task: TaskFile(file) for task, file in files.items()}


def _from_file(
    source: Source, stack: ExitStack, entry: SubmissionParts, audit: Audit
) -> dict[str, TaskFile]:
    if source.upload:
        fix = "upload SUBSET.zip, as `snellen grit pack` makes it"
        raise InputError(source, "", "is not a zip archive", fix, code="bad_archive")
    if PurePath(source.name).name == PARAMS_FILE:
        _read_params(source, entry, audit)
        return {}
    beside = source.path.parent if source.path else None
    folder = stack.enter_context(open_tree(Source.of(beside, "predictions"))) if beside else None
    return {task_of_file(source): TaskFile(source, folder, "normals/")}


def _from_tree(
    tree: Tree, subset: str | None, entry: SubmissionParts, audit: Audit
) -> dict[str, TaskFile]:
    folder = _choose_folder(tree, subset)
    _review_folder(tree, folder, subset, audit)
    _review_other_files(tree, folder, audit)
    if folder + PARAMS_FILE in tree:
        _read_params(tree.file(folder + PARAMS_FILE), entry, audit)
    elif entry.params is None:
        fix = f'add it, with the count of all parameters: {{"{PARAMS_KEY}": 236}}'
        problem = f"has no {folder}{PARAMS_FILE}"
        audit.faults.add(tree.source, "", problem, fix, code="missing_params")
    files = task_files(tree, folder)
    return {task: TaskFile(file, tree, f"{folder}normals/") for task, file in files.items()}


def _folders(tree: Tree) -> list[str]:
    """The folders that hold a submission's files, each with its final slash."""
    parts = (name.rpartition("/") for name in tree.list(3))
    return list(dict.fromkeys(a + b for a, b, name in parts if name in _KNOWN_FILES))


def _choose_folder(tree: Tree, subset: str | None) -> str:
    folders = _folders(tree)
    folders = [one for one in folders if PurePath(one).name == subset] or folders
    if len(folders) > 1:
        problem = f"holds several submissions: {some(one or './' for one in folders)}"
        raise InputError(tree.source, "", problem, "give one of them", code="ambiguous")
    if not folders:
        found = some(tree.list(2) or tree.names, 8) or "nothing"
        problem = f"holds no GRIT task file near its top (found: {found})"
        fix = f"name each file after its task ({', '.join(TASKS)}), or use `snellen grit pack`"
        raise InputError(tree.source, "", problem, fix, code="missing_file")
    return folders[0]


def _review_folder(tree: Tree, folder: str, subset: str | None, audit: Audit) -> None:
    """The official scorer looks only in one folder, named after the subset, at the top."""
    name, wanted = PurePath(folder).name, subset or " or ".join(SUBSETS)
    fix = f"put the files in one folder named {wanted}, and zip that folder"
    if name in SUBSETS and subset not in (name, None):
        problem = f"is for the {name} subset, but the samples are of {subset}"
        audit.faults.add(tree.source, "", problem, fix, code="wrong_subset")
    elif audit.repacking or (tree.source.is_folder and not folder):
        return
    elif name not in (*SUBSETS, subset):
        problem = f"has its files in {shown(folder)}" if folder else "has its files in no folder"
        audit.doubt(tree.source, "", problem, fix, code="misnamed_folder")
    elif folder != f"{name}/" and audit.strict and not tree.source.is_folder:
        message = f"{tree.source} has its files in {folder}. Other scorers look only in {name}/."
        audit.context.warn("extra_folder", message)


def _review_other_files(tree: Tree, folder: str, audit: Audit) -> None:
    stray = []
    for path in tree.list(folder.count("/") + 1):
        name = path.removeprefix(folder)
        if not path.startswith(folder) or name in _KNOWN_FILES or name.startswith("normals/"):
            continue
        meant = likely_task(name.partition(".")[0]) if ".json" in name.lower() else None
        if meant and not any(folder + meant + end in tree for end in SUFFIXES):
            problem = f"is not a task's file name, so {meant} counts as missing"
            fix = f"rename it {meant}.json"
            audit.doubt(f"{tree.source}/{path}", "", problem, fix, code="misnamed_file")
        else:
            stray.append(name)
    if stray:
        message = f"{tree.source}: {counted(len(stray), 'file')} not read: {some(stray)}."
        audit.context.warn("ignored_files", message)
