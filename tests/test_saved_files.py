"""Every benchmark, on its demo files, saved in each of the ways that people save files."""

import gzip
import json
import os
import shutil
import threading
import zipfile
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path

import pytest

import snellen
from snellen.api.registry import benchmark_names, find_benchmark
from tests.forms import ENCODINGS, LINES, zipped, zipped_by_macos

BENCHMARKS = benchmark_names()
ROLES = ("truth", "predictions")

# What a benchmark's upload rules forbid, and the words that must then name the cause.
FORBIDDEN = {
    ("cirr", "predictions", "UTF-16"): "UTF-16",
    ("cirr", "predictions", "UTF-16 without a mark"): "UTF-16",
    ("cirr", "predictions", "JSON Lines for JSON, and the reverse"): "JSON Lines",
}


@dataclass(frozen=True)
class Run:
    benchmark: str
    truth: list
    predictions: list
    options: dict

    def outcome(self):
        result = snellen.score(self.benchmark, *self.truth, self.predictions, **self.options)
        return result.signature, result.metrics

    def refusal(self):
        with pytest.raises(snellen.InputError) as caught:
            self.outcome()
        return caught.value


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Each benchmark's clean run, and its outcome."""
    made = {}
    for name in BENCHMARKS:
        demo = find_benchmark(name).demo(tmp_path_factory.mktemp(name), 0)
        run = Run(name, [demo.truth], list(demo.models["baseline"]), dict(demo.options))
        made[name] = run, run.outcome()
    return made


def files_of(path):
    """What a file, a folder or a zip holds, by name, without the photographs."""
    if path.is_dir():
        found = (one for one in path.rglob("*") if one.is_file() and one.suffix != ".jpg")
        return {one.relative_to(path).as_posix(): one.read_bytes() for one in found}
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
    return {path.name: path.read_bytes()}


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def save_like(original, files, folder):
    if original.suffix == ".zip":
        return write(folder / original.name, zipped(files))
    written = [write(folder / name, data) for name, data in files.items()]
    return folder if original.is_dir() else written[0]


def documents(name, data):
    return list(map(json.loads, data.splitlines())) if name.endswith("l") else [json.loads(data)]


def dump(values, name, **layout):
    layout = {} if name.endswith("l") else layout
    return "".join(json.dumps(v, ensure_ascii=False, **layout) + "\n" for v in values).encode()


def respelt(value, spell):
    if isinstance(value, dict):
        return {key: respelt(item, spell) for key, item in value.items()}
    if isinstance(value, list):
        return [respelt(item, spell) for item in value]
    return spell(value) if type(value) in (int, float) else value


def as_text(form):
    return lambda values, name: form(dump(values, name, indent=1))


def with_numbers(spell):
    return lambda values, name: dump(respelt(values, spell), name)


def other_layout(values, name):
    if name.endswith("l"):
        return dump([values], ".json", indent=1)
    (whole,) = values
    if isinstance(whole, dict) and "metric" in whole:  # keyed by sample: a line for each
        return dump([{key: value} for key, value in whole.items()], name)
    is_records = isinstance(whole, list) and whole and isinstance(whole[0], dict)
    return dump(whole if is_records else values, name)


CONTENTS = {
    **{
        form: as_text(ENCODINGS[form])
        for form in ("byte-order mark", "UTF-16", "UTF-16 without a mark")
    },
    **{form: as_text(LINES[form]) for form in LINES},
    "gzip": as_text(gzip.compress),
    "JSON Lines for JSON, and the reverse": other_layout,
    "numbers as text": with_numbers(str),
    "numbers as 12.0": with_numbers(float),
    "numbers as the text 12.0": with_numbers(lambda number: str(float(number))),
}


@pytest.mark.parametrize("form", CONTENTS)
@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("benchmark", BENCHMARKS)
def test_json_in_any_form_gives_the_clean_result(runs, tmp_path, benchmark, role, form):
    run, clean = runs[benchmark]
    saved = []
    for number, path in enumerate(getattr(run, role)):
        files = files_of(path)
        for name in [name for name in files if name.endswith((".json", ".jsonl"))]:
            files[name] = CONTENTS[form](documents(name, files[name]), name)
        saved.append(save_like(path, files, tmp_path / str(number)))
    run = replace(run, **{role: saved})
    if cause := FORBIDDEN.get((benchmark, role, form)):
        assert cause in str(run.refusal())
    else:
        assert run.outcome() == clean


def piped(path, folder):
    data = zipped(files_of(path)) if path.is_dir() else path.read_bytes()
    folder.mkdir()
    os.mkfifo(folder / "63")
    threading.Thread(target=Path.write_bytes, args=(folder / "63", data), daemon=True).start()
    return folder / "63"


def in_one_more_folder(path, folder):
    files = {f"final run/{name}": data for name, data in files_of(path).items()}
    return write(folder / "Archive.zip", zipped(files))


def moved(path, folder):
    target = folder / "Données de l’été [v2] 100%" / path.name
    target.parent.mkdir(parents=True)
    return Path((shutil.copytree if path.is_dir() else shutil.copy)(path, target))


PLACES = {
    "a zip by macOS": lambda path, folder: write(folder / "a.zip", zipped_by_macos(files_of(path))),
    "a zip with one more folder": in_one_more_folder,
    "a path with spaces and accents": moved,
    "a pipe": piped,
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("benchmark", BENCHMARKS)
def test_files_in_any_place_give_the_clean_result(runs, tmp_path, benchmark, role, place):
    run, clean = runs[benchmark]
    paths = [PLACES[place](path, tmp_path / str(n)) for n, path in enumerate(getattr(run, role))]
    assert replace(run, **{role: paths}).outcome() == clean


@pytest.mark.parametrize("benchmark", [name for name in BENCHMARKS if name != "voc"])  # no JSON
def test_deep_nesting_is_refused_by_its_limit(runs, tmp_path, benchmark):
    run, _ = runs[benchmark]
    path = run.predictions[0]
    deep = b'[{"a":' * 10_000 + b"0" + b"}]" * 10_000
    files = {name: deep if ".json" in name else data for name, data in files_of(path).items()}
    error = replace(run, predictions=[save_like(path, files, tmp_path)]).refusal()
    assert "nested more than 100 levels" in str(error)


@pytest.mark.parametrize("benchmark", BENCHMARKS)
def test_swapped_arguments_are_recognised(runs, benchmark):
    run, _ = runs[benchmark]
    swapped = replace(run, truth=run.predictions[:1], predictions=run.truth)
    assert swapped.refusal().code == "swapped_arguments"


DETECTION = {"coco", "voc", "lvis"}  # these share their layouts
MIXUPS = [
    (benchmark, other, role)
    for benchmark, other in permutations(BENCHMARKS, 2)
    for role in ROLES
    if not {benchmark, other} <= DETECTION
    # V-COCO's truth holds a real COCO annotation file, and VOC's results are plain rows of numbers.
    and not (benchmark in DETECTION and (other, role) == ("vcoco", "truth"))
    and (other, role) != ("voc", "predictions")
]


@pytest.mark.parametrize(("benchmark", "other", "role"), MIXUPS)
def test_another_benchmarks_file_is_recognised(runs, benchmark, other, role):
    (run, _), (stranger, _) = runs[benchmark], runs[other]
    error = replace(run, **{role: getattr(stranger, role)}).refusal()
    as_coco = other in DETECTION or (other, role) == ("vcoco", "truth")
    named = "COCO" if as_coco else find_benchmark(other).title
    assert error.code == "wrong_benchmark"
    assert f"{named} {role}, not" in error.faults[0].problem
