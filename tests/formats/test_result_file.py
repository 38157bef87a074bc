import contextlib
import gzip
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import snellen
from snellen.core.source import Source
from snellen.formats.tree import open_tree
from tests.formats.refusals import refused
from tests.forms import zipped, zipped_by_macos
from tests.mutations import damaged_bytes, damaged_value
from tests.paths import CASES

STORED = CASES / "stored" / "v1" / "cirr.result"
with open_tree(Source.of(STORED, "")) as tree:
    MEMBERS = {name: tree.file(name).data for name in tree.names}
MANIFEST = json.loads(MEMBERS["result.json"])


def with_manifest(manifest):
    return zipped(MEMBERS | {"result.json": json.dumps(manifest)})


def test_a_result_comes_back_whole_and_saves_to_the_same_bytes(tmp_path):
    cases = CASES / "cirr"
    predictions = cases / "submissions" / "ok_top60.json"
    result = snellen.score("cirr", cases / "data", predictions, name="modèle 1")
    result.save(tmp_path / "a.result")
    loaded = snellen.load(tmp_path / "a.result")
    assert (loaded.name, loaded.to_dict()) == (result.name, result.to_dict())
    for name, column in result.evidence.samples.items():
        np.testing.assert_array_equal(loaded.evidence.samples[name], column, strict=True)
    loaded.save(tmp_path / "b.result")
    assert (tmp_path / "a.result").read_bytes() == (tmp_path / "b.result").read_bytes()


@pytest.mark.parametrize(
    "data",
    [gzip.compress(STORED.read_bytes()), zipped_by_macos({"a.result": STORED.read_bytes()})],
    ids=["gzip", "zip"],
)
def test_a_result_that_was_packed_for_sending_opens(data):
    assert snellen.load(data).metrics == MANIFEST["metrics"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (with_manifest({"format": "snellen-result", "format_version": 3}), "newer_format"),
        (with_manifest(MANIFEST | {"format": "other"}), "not_a_result"),
        (with_manifest(MANIFEST | {"metrics": []}), "bad_result"),
        (with_manifest(MANIFEST | {"samples": {}}), "bad_result"),
        (with_manifest(MANIFEST | {"constants": {}}), "bad_result"),
        (zipped(MEMBERS | {"samples/id.json": json.dumps(["1"] * 160)}), "ids repeat"),
        (zipped(MEMBERS | {"samples/id.json": '["1"]'}), "columns of one length"),
        (zipped({"a.json": b"", "b.json": b""}), "not_a_result"),
        (b'{"metrics": {}}', "not_a_result"),
        (STORED.read_bytes()[:-100], "not a whole zip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(data, cause):
    assert cause in refused(snellen.load, data)


@given(damaged_bytes(STORED.read_bytes()))
def test_a_damaged_file_never_gives_other_numbers(data):
    with contextlib.suppress(snellen.InputError):
        assert snellen.load(data).metrics == MANIFEST["metrics"]


@st.composite
def edited_results(draw):
    name = draw(st.sampled_from(sorted(MEMBERS)))
    edited_member = damaged_bytes(MEMBERS[name]).map(lambda data: zipped(MEMBERS | {name: data}))
    return draw(edited_member | damaged_value(MANIFEST).map(with_manifest))


@given(edited_results())
def test_an_edited_file_ends_in_a_usable_result_or_an_input_error(data):
    with contextlib.suppress(snellen.InputError):
        result = snellen.load(data)
        assert result.rules.summariser(result.evidence)(result.evidence.ones()).metrics is not None
