import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from snellen.formats.csv import column_key, encode_csv, read_sheet
from tests.formats.refusals import refused
from tests.forms import ENCODINGS, LINES, PACKINGS, source

CLEAN = "image_id,score,place\n1,0.5,café\n2,1.25,rue\n"
FORMS = ENCODINGS | LINES | PACKINGS
SAVED = {name: form(CLEAN.encode()) for name, form in FORMS.items()} | {
    "other letter case": CLEAN.replace("image_id,score", "Image ID,SCORE"),
    "semicolons with decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("0.5", '"0,5"').replace("1.25", '"1,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces around cells": CLEAN.replace(",", " , "),
    "a title": "Results, final; really\n,,\n" + CLEAN,
    "a title with quotes": '"Final" run of the 6" lens\n' + CLEAN,
    "a title with an open quote": '"Final run\n' + CLEAN,
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows and columns": "".join(f",{line},\n,,,,\n" for line in CLEAN.splitlines()),
    "files joined": "\ufeff" + CLEAN.replace("2,", "\ufeffimage_id,score,place\n2,"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "Windows-1252": CLEAN.encode("cp1252"),
}


def read(data):
    return read_sheet(source(data), lambda keys: "image_id" in keys, "an image_id column")


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_clean_table(form):
    sheet = read(SAVED[form])
    assert list(sheet.columns) == ["image_id", "score", "place"]
    assert (sheet.columns["image_id"], sheet.columns["place"]) == (["1", "2"], ["café", "rue"])
    assert sheet.numerals("score") == ["0.5", "1.25"]


@pytest.mark.parametrize("title", ["Image ID", "image-id", "imageId", "ImageID", " IMAGE_ID "])
def test_column_names_are_folded(title):
    assert column_key(title) == "image_id"


def test_a_row_is_labelled_by_the_line_that_it_starts_on():
    sheet = read('Title\n\nImage ID,"the\nnote"\n1,"two\nlines"\n\n2\n')
    assert (sheet.label(0), sheet.label(1)) == ("line 5", "line 8")
    assert sheet.columns["the_note"] == ["two\nlines", ""]
    assert sheet.titles["image_id"] == "Image ID"


@pytest.mark.parametrize("cells", [["1,250", "2,500"], ["0,5", "0.5"], ["1.234,5", "2"]])
def test_a_comma_that_could_mark_thousands_is_not_guessed_at(cells):
    assert read('image_id,x\n1,"{}"\n2,"{}"'.format(*cells)).numerals("x") == cells


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no header row with an image_id column"),
        ("1,0.5\n", "it starts '1,0.5'"),
        ("image_id,Score,score\n", "more than one column named score"),
        ("image_id,score\n1,0,5\n", "line 2: has 3 cells, but the header has 2"),
        ('image_id,note\n1,"open\n2,b\n', "line 2: is not valid CSV"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0", "Office document"),
        ("<html><body>", "is HTML"),
    ],
)
def test_a_refusal_names_its_cause(text, cause):
    assert cause in refused(read, text)


def test_formulas_stay_text_and_numbers_stay_numbers():
    cells = ["=1+1", " @A1", "\n-2+3", "\tx", "-inf", "-0.5", -0.5, None, "a=b"]
    (row,) = csv.reader(io.StringIO(encode_csv([cells])))
    assert row == ["'=1+1", "' @A1", "'\n-2+3", "'\tx", "'-inf", "-0.5", "-0.5", "", "a=b"]


@given(st.lists(st.text('ab,;"\n\t|é ', max_size=6).map(str.strip), min_size=1))
def test_what_is_written_reads_back(cells):
    assert read(encode_csv([["image_id", "x"], *enumerate(cells)])).columns["x"] == cells


@given(st.text("é£–€ÖÃ1", min_size=1, max_size=9), st.sampled_from(["utf-8", "cp1252"]))
def test_short_cells_of_accents_and_signs_are_not_misread(cell, encoding):
    cell = f"é {cell}"  # without it, Windows-1252 could be valid UTF-8 by chance
    assert read(f"image_id,x\n1,{cell}\n".encode(encoding)).columns["x"] == [cell]


def test_utf8_that_looks_like_noise_stays_utf8():
    assert read("image_id,x\n1,©®±¶ÿþ🙂§\n").columns["x"] == ["©®±¶ÿþ🙂§"]


def test_bytes_that_windows_1252_lacks_are_refused_not_replaced():
    assert "line 2: byte 0x8d" in refused(read, "image_id,x\n1,garçon\n".encode("mac_roman"))
