import gzip

import pytest

from snellen.core.context import Context
from snellen.core.source import Source
from snellen.formats.run_record import read_run_record, record_path, write_run_record
from tests.paths import CASES

MADE = {"threads": 2, "latency_ms": {"inference": {"mean": 1.5}}}


@pytest.fixture
def results(tmp_path):
    path = tmp_path / "results.json"
    path.write_text("[]")
    write_run_record(path, MADE, [])
    return path


def read(path, upload=False):
    context = Context()
    read_run_record(Source(str(path), path=path, upload=upload), context)
    return context.provenance, [notice.code for notice in context.warnings]


def test_the_record_is_found_beside_the_results_also_after_gzip(results):
    (zipped := results.with_suffix(".json.gz")).write_bytes(gzip.compress(b"[]"))
    assert read(results) == read(zipped) == (MADE, [])


def test_nothing_is_read_beside_an_upload_or_without_a_record(results):
    assert read(results, upload=True) == read(results.with_name("other.json")) == ({}, [])


def test_a_stale_record_gives_no_latency(results):
    results.write_text("[ ]")
    assert read(results) == ({}, ["stale_run_record"])


@pytest.mark.parametrize(
    ("old", "new"), [('"version": 1', '"version": 2'), ("{", ""), ("snellen", "")]
)
def test_a_newer_or_damaged_record_is_reported(results, old, new):
    record_path(results).write_text(record_path(results).read_text().replace(old, new))
    assert read(results) == ({}, ["bad_run_record"])


def test_a_stored_record_opens():
    provenance, codes = read(CASES / "stored/v1/tflite.json")
    assert provenance == MADE and codes == ["unreadable_images", "images_not_run"]
