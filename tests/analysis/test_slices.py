import unicodedata
from dataclasses import replace

import numpy as np
import pytest

import snellen
from perf.simulated import Quiz
from snellen import InputError
from snellen.analysis.slices import slice_blocks
from tests.benchmarks.coco.scenes import dataset, found, thing

RESULT = Quiz().result({"score": [1, 1, 0, 1, 0, 0], "topic": ["b", "b", "b", "a", "a", ""]})
CLEAN = "id,light\n0,day\n1,day\n2,día\n3,día\n4,día\n5,día\n"


def parts(result):
    return [(one.by, one.value, one.size, one.metrics["accuracy"]) for one in result.slices]


def sliced(tmp_path, content, result=RESULT):
    path = tmp_path / "my attributes.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return result.with_slices(attributes=path, resamples=50)


def test_a_slice_has_its_size_metric_and_interval():
    result = RESULT.with_slices("Topic")
    assert parts(result) == [("topic", "a", 2, 1 / 2), ("topic", "b", 3, 2 / 3)]
    alone = Quiz().result({"score": [1, 1, 0]}).with_intervals()
    assert result.slices[1].intervals["accuracy"] == alone.intervals["accuracy"]
    (table,) = slice_blocks(result)
    assert [row[:2] for row in table.rows] == [["a", 2], ["b", 3]]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n\r\n"),
        "Our labels\n" + CLEAN.replace(",", ";").replace("id;light", "Image ID;Light"),
        CLEAN.replace(",d", ".0, d"),
        CLEAN.replace("\n0,", "\n000.jpg,").replace("\n3,", "\n003.JPG,"),
        CLEAN + "5,día\n",
        CLEAN.replace("3,día", "3,Día"),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_slices(tmp_path, content):
    result = sliced(tmp_path, content)
    assert parts(result) == [("light", "day", 2, 1.0), ("light", "día", 4, 0.25)]
    assert result.warnings == ()


def test_a_mapping_does_for_a_table():
    result = RESULT.with_slices(attributes={"Near": {0: True, 2: True, 3: False, 4: None}})
    assert parts(result) == [("near", "False", 1, 1.0), ("near", "True", 2, 0.5)]


def test_numbers_in_values_sort_as_numbers(tmp_path):
    result = sliced(tmp_path, "id,n\n0,10\n1,9\n2,9.0\n3,100\n")
    assert [(one.value, one.size) for one in result.slices] == [("9", 2), ("10", 1), ("100", 1)]


def test_rows_and_samples_that_do_not_meet_are_warned_of(tmp_path):
    result = sliced(tmp_path, "id,light\n0,day\n77,day\n")
    assert [one.code for one in result.warnings] == ["unknown_attribute_ids", "missing_attributes"]


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ("name,light\n0,day\n", "bad_header"),
        ("id\n0\n", "bad_header"),
        ("", "bad_header"),
        ("id,light\n", "unknown_id"),
        ("id,light\n77,day\n", "unknown_id"),
        ("id,light\n0,day\n0,night\n", "duplicate_id"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, content, code):
    with pytest.raises(InputError) as caught:
        sliced(tmp_path, content)
    assert caught.value.code == code


def test_a_qualified_id_may_be_shortened_only_if_that_is_unambiguous(tmp_path):
    result = Quiz().result({"id": ["ct/1", "ct/2", "mri/1"], "score": [1, 0, 1]})
    assert parts(sliced(tmp_path, "id,a\n2,x\nmri/1,x\n", result)) == [("a", "x", 2, 0.5)]
    with pytest.raises(InputError, match="fit several samples"):
        sliced(tmp_path, "id,a\n1,x\n", result)


def test_an_unknown_attribute_is_refused_with_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'topic'"):
        RESULT.with_slices("topics")


def test_an_attribute_with_a_value_per_sample_is_not_sliced():
    result = Quiz().result({"score": np.ones(201), "topic": np.arange(201).astype(str)})
    assert [one.code for one in result.with_slices().warnings] == ["too_many_slices"]
    with pytest.raises(InputError, match="201 values"):
        result.with_slices("topic")


def test_a_saved_result_keeps_its_attributes(cli, demo_of, tmp_path):
    files, (_, improved) = demo_of("cirr")
    ids = snellen.load(improved).evidence.ids
    table, output = tmp_path / "attributes.csv", tmp_path / "base.result"
    table.write_text("id,../lit/by\n" + "".join(f"{k},{at % 2}\n" for at, k in enumerate(ids)))
    inputs = ("cirr", files.truth, *files.models["baseline"], "--split", "val")
    printed = cli("score", *inputs, "--attributes", table, "-o", output, "--json").json
    assert [(one["value"], one["size"]) for one in printed["slices"]] == [
        ("0", len(ids[::2])),
        ("1", len(ids[1::2])),
    ]
    assert cli("score", *inputs, "--attributes", table, "-o", table).status == 2
    table.unlink()
    assert len(snellen.load(output).slices) == 2
    moves = snellen.compare(output, improved, slice_by="../lit/by").comparisons[0].slices
    assert {one.value for one in moves} == {"0", "1"}


def test_an_attribute_named_all_hides_no_other(saved):
    base = snellen.load(saved[0])
    first, second = base.evidence.ids[:2]
    attributes = {name: {first: "x", second: "y"} for name in ("all", "light")}
    sliced = base.with_slices(attributes=attributes, resamples=50)
    assert {one.by for one in sliced.slices} == {"all", "light"}
    (pair,) = snellen.compare(sliced, base, resamples=50).comparisons
    assert {one.by for one in pair.slices} >= {"all", "light"}


@pytest.mark.parametrize("other", [["x"] * 6, range(6)])
def test_of_two_id_columns_the_one_that_fits_is_used(tmp_path, other):
    rows = [f"{one},{key},{'day' if key < 2 else 'night'}\n" for key, one in enumerate(other)]
    result = sliced(tmp_path, "image_id,question_id,light\n" + "".join(rows))
    assert parts(result)[-2:] == [("light", "day", 2, 1), ("light", "night", 4, 0.25)]


def test_two_id_columns_that_fit_differently_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"several columns .*\(id, image_id\)"):
        sliced(tmp_path, "id,image_id,light\n0,1,day\n1,0,night\n")


def test_a_file_name_means_the_image_with_that_file_whatever_its_id():
    box = (0, 0, 9, 9)
    truth = dataset(thing(box), thing(box, image=2), images=[1, 2])
    truth["images"][0]["file_name"], truth["images"][1]["file_name"] = "2.jpg", "val/1.jpg"
    light = {"light": {"2.jpg": "day", "1.jpg": "night"}}
    result = snellen.score("coco", truth, [found(box, 1)], attributes=light, resamples=50)
    assert {one.value: round(one.metrics["AP"]) for one in result.slices} == {"day": 1, "night": 0}


def test_an_id_with_two_values_in_a_mapping_is_refused():
    with pytest.raises(InputError, match="two values of light"):
        RESULT.with_slices(attributes={"light": {1: "day", "1": "night"}})


def test_a_second_id_column_that_is_only_less_exact_is_no_contradiction(tmp_path):
    result = Quiz().result({"score": [1, 0, 0], "id": np.array(["a/1", "b/1", "b/2"], object)})
    table = "question_id,sample_id,light\n1,a/1,day\n1,b/1,night\n2,b/2,night\n"
    assert parts(sliced(tmp_path, table, result))[-2:] == [
        ("light", "day", 1, 1),
        ("light", "night", 2, 0),
    ]


def split_accents(text):
    return unicodedata.normalize("NFD", text)


def test_both_unicode_forms_of_a_value_are_one_slice(tmp_path):
    result = sliced(tmp_path, CLEAN.replace("3,día", split_accents("3,día")))
    assert parts(result) == [("light", "day", 2, 1.0), ("light", "día", 4, 0.25)]


def test_both_unicode_forms_of_an_attributes_name_and_of_an_id_are_one():
    ids = np.array(["a/é", *"12345"], object)
    result = replace(
        RESULT, evidence=replace(RESULT.evidence, samples={**RESULT.evidence.samples, "id": ids})
    )
    attributes = {split_accents("météo"): {split_accents("a/é"): "rain"}}
    found = result.with_slices("météo", attributes=attributes, resamples=50)
    assert parts(found) == [("météo", "rain", 1, 1.0)]


def test_a_gate_and_a_comparison_take_either_form_also_from_a_stored_column(tmp_path):
    new = sliced(tmp_path, CLEAN)
    stored = np.array(list(map(split_accents, new.evidence.samples["attribute.light"])), object)
    samples = {**new.evidence.samples, "attribute.light": stored}
    old = replace(new, evidence=replace(new.evidence, samples=samples))
    moves = snellen.compare(old, new, resamples=50).comparisons[0].slices
    assert {one.value for one in moves if one.by == "light"} == {"day", "día"}
    rule = {
        "metric": "accuracy",
        "slice": split_accents("light=día"),
        "max_drop": 0,
        "min_samples": 2,
    }
    assert snellen.gate(old, new, {"rule": rule}, resamples=50).verdict == "pass"
