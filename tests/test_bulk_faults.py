"""Every benchmark refuses a small file that expands to endless bad records, within 1 GB."""

import gzip
import json
import os
import subprocess
import sys

import pytest

import snellen
from snellen.api.registry import benchmark_names, find_benchmark
from snellen.core.errors import MAX_FAULTS, Faults
from snellen.formats.json import read_json
from tests.datasets.exports import YOLO, write
from tests.formats.refusals import refused
from tests.forms import source, zipped

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory cap")

CHILD = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
import snellen
for benchmark, truth, predictions in json.loads(sys.argv[1]):
    try:
        print("accepted", snellen.score(benchmark, truth, predictions))
    except snellen.InputError as error:
        print(repr(str(error)))
"""
NAMES = {"grit": "vqa.json", "benchlmm": "answers_Benchmark_RS.jsonl"}


def bomb(record, start=b"[", end=b"{}]", mebibytes=240):
    block = gzip.compress(record * (2**20 // len(record)))
    return gzip.compress(start) + block * mebibytes + gzip.compress(end)


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    made = {n: find_benchmark(n).demo(tmp_path_factory.mktemp(n), 0) for n in benchmark_names()}
    return {name: demo for name, demo in made.items() if demo}


def refusals(runs):
    command = [sys.executable, "-c", CHILD, json.dumps(runs, default=str)]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    child = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert child.returncode == 0, child.stderr
    return dict(zip([run[0] for run in runs], child.stdout.splitlines(), strict=True))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: bomb(b"{},"), "record 1: is empty"),
        (lambda: bomb(b'{"a":0}\n', b"", b"", 60), "values"),
        (lambda: bomb(b"[],", b'{"images":[', b"0]}", 60), "values"),
    ],
    ids=["empty records", "JSON Lines", "inside an object"],
)
def test_predictions_are_refused_before_they_are_parsed(demos, tmp_path, make, cause):
    data = make()
    for name in ("predictions.json", *NAMES.values()):
        (tmp_path / name).write_bytes(data)
    runs = [
        (n, demo.truth, tmp_path / NAMES.get(n, "predictions.json")) for n, demo in demos.items()
    ]
    for name, message in refusals(runs).items():
        assert cause in message or "larger than the limit" in message, name


def test_a_truth_a_pickle_and_a_zip_are_refused_likewise(demos, tmp_path):
    files = {
        "instances.json": bomb(b'{"id":1},', b'{"images":[', b'{"id":1}]}'),
        "results.pkl": bomb(b"}", b"\x80\x04](", b"e.", 60),
        "ablation.zip": zipped({"ablation/vqa.json": b"[%b{}]" % (b'{"a":0},' * 2**22)}),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    runs = [
        ("coco", tmp_path / "instances.json", demos["coco"].models["baseline"][0]),
        ("hicodet", demos["hicodet"].truth, tmp_path / "results.pkl"),
        ("grit", demos["grit"].truth, tmp_path / "ablation.zip"),
    ]
    for name, message in refusals(runs).items():
        assert "values" in message, name


BAD_OBJECTS = b"<annotation>%b</annotation>" % (b"<object/>\n" * 150_000)
IMAGE = b'<annotations><image name="a" width="9" height="9">'


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (lambda: {"a.xml": bomb(b"<box/>", IMAGE, b"</image></annotations>", 60)}, "values"),
        (lambda: {"a.xml": bomb(b"<a>", b"<annotation>", b"", 60)}, "values"),
        (lambda: {"a.xml": BAD_OBJECTS}, "line 1: an object has no <name> (and at least 99,999"),
        (lambda: {"data.yaml": bomb(b"- a\n", b"val: a\nnames:\n", b"", 7)}, "characters"),
        (lambda: YOLO | {"labels/val/a.txt": bomb(b"0 ", b"", b"", 60)}, "limit"),
        (lambda: YOLO | {"labels/val/a.txt": b"x\n" * 2**22}, "and at least 99,999 more"),
    ],
    ids=["cvat", "nesting", "voc", "yaml", "one long row", "bad rows"],
)
def test_xml_yaml_and_rows_are_refused_likewise(demos, tmp_path, files, cause):
    run = ("coco", write(tmp_path, files()), demos["coco"].models["baseline"][0])
    assert cause in refusals([run])["coco"]


def test_dense_data_reads_when_it_is_not_compressed_or_compresses_as_real_data_does():
    zeros = b"[%b0]" % (b"0," * 2_100_000)
    assert len(read_json(source(zeros))) == 2_100_001
    assert "2,000,000 values" in refused(read_json, source(gzip.compress(zeros)))
    padded = json.dumps([[row / 7, *[0] * 130] for row in range(17_000)]).encode()
    assert len(read_json(source(gzip.compress(padded, 1)))) == 17_000


def test_a_reader_stops_at_the_limit_of_faults():
    with pytest.raises(snellen.InputError, match="and at least 99,999 more"), Faults() as faults:
        for row in range(1, 10 * MAX_FAULTS):
            faults.add("file", f"record {row}", "is bad", "mend it", code="bad")
    assert row == MAX_FAULTS
