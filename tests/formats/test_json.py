import gc
import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snellen.core.source import Source
from snellen.formats.json import encode_json, read_json, read_records, write_json, write_json_lines
from snellen.formats.limits import MAX_NESTING
from tests.formats.refusals import refused
from tests.forms import ENCODINGS, LINES, PACKINGS, source

ROWS = [{"id": 1, "text": "né\u2028"}, {"id": 2, "box": [0.5, 1e-3]}]
LAYOUTS = {
    "array": json.dumps(ROWS, indent=1, ensure_ascii=False),
    "lines": "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS),
    "indented records": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "files joined with their marks": "\ufeff".join(map(json.dumps, ROWS)),
}
FORMS = ENCODINGS | LINES | PACKINGS
awkward_text = st.text('[]{}":\\,an\n', max_size=6)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_in_every_form_gives_the_same_records(layout):
    for form in FORMS.values():
        saved = source(form(LAYOUTS[layout].encode()))
        assert read_records(saved).rows == read_json(saved) == ROWS


def test_one_line_is_one_record():
    assert read_records(source('{"id": 1}\n')).rows == [{"id": 1}]


def test_records_are_labelled_by_line_or_by_number():
    assert [label for label, _ in read_records(source("\n{}\r\n\r\n{}")).labelled()] == [
        "line 2",
        "line 4",
    ]
    assert read_records(source("[{}, {}]")).label(1) == "record 2"


def test_a_loaded_value_passes_as_it_is():
    assert read_json(Source.of(ROWS, "")) is ROWS
    assert read_records(Source.of(tuple(ROWS), "")).rows == ROWS


def test_nan_and_infinity_are_read_so_that_callers_can_name_the_record():
    nan, *others = read_json(source("[NaN, -Infinity, 1e999]"))
    assert math.isnan(nan)
    assert others == [-math.inf, math.inf]


def test_half_an_emoji_is_replaced_and_a_whole_one_kept():
    assert read_json(source(r'["\ud83d", "\ud83d\ude42"]')) == ["\ufffd", "🙂"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "empty_file"),
        ('[{"a": 1},\n {"a": 2', "line 2, column 9: the JSON is cut short"),
        ('{"a": 1}\n{"a": "te', "cut short"),
        ("[tru", "cut short"),
        ("[{'a': 1}]", "single quotes"),
        ("{“a”: 1}", "curly quotes"),
        ("```json\n[]\n```", "Markdown code fence"),
        ("// made by hand\n[]", "has a comment"),
        ("[1, 2,]", "comma before a closing bracket"),
        ('{"a": 1},\n{"a": 2}', "put [ and ] around records"),
        ("id,score\n1,0.5", "not valid JSON near 'id,score"),
        ("<!DOCTYPE html><html>", "is HTML"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("[" + "9" * 5000 + "]", "too many digits"),
        ('[{"a": 1}, 7]', "bad_record: file: record 2: is 7"),
        ("[{}]\n[{}]", "bad_record: file: line 1"),
        ('{"a": 1, "b": 2, "a": 3}', "duplicate_key: file: has 1 key more than once: 'a'"),
        ('{"a": NaN, "\\u0061": 3}', "duplicate_key"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_names_its_cause(text, cause):
    assert cause in refused(read_records, source(text))
    assert gc.isenabled()


@given(awkward_text, st.lists(st.booleans(), min_size=1, max_size=3), st.booleans())
def test_the_limit_on_nesting_is_exact_whatever_the_strings_hold(text, pattern, as_lines):
    value = text
    for level in range(MAX_NESTING):
        value = [text, value] if pattern[level % len(pattern)] else {text: value}
    assert read_json(source(json.dumps(value))) == value
    assert refused(read_json, source("{}\n" * as_lines + json.dumps([value]))).startswith(
        "too_deep"
    )


@given(st.dictionaries(awkward_text, awkward_text | st.dictionaries(awkward_text, awkward_text)))
def test_only_a_key_that_really_repeats_is_refused(value):
    text = json.dumps(value)
    assert read_json(source(text)) == value
    for key in list(value)[:1]:
        repeated = f"{text[:-1]}, {json.dumps(key)}: 0}}"
        assert refused(read_json, source(repeated)).startswith("duplicate_key")


def test_numpy_values_paths_and_nan_are_written():
    value = {"a": np.arange(2), "b": np.float32(0.5), "c": Path("é"), "d": math.nan}
    assert encode_json(value).decode() == '{"a":[0,1],"b":0.5,"c":"é","d":null}'


def test_a_file_name_that_is_not_unicode_is_written():
    assert json.loads(encode_json([Path("caf\udce9"), math.nan])) == ["caf\ufffd", None]


def test_what_is_written_reads_back(tmp_path):
    write_json(tmp_path / "a.json.gz", ROWS, indent=2)
    write_json_lines(tmp_path / "a.jsonl", iter(ROWS))
    assert [read_json(Source.of(path, "")) for path in tmp_path.iterdir()] == [ROWS, ROWS]
