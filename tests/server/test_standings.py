"""Ranks, sorting, the filter and downloads."""

import csv
import io
import math

import httpx2
import pytest

from snellen.server.rules.scores import without_companions
from snellen.server.views import entries
from snellen.server.views.standings import search, tied_ranks
from tests.server.hosting import answers, codes, live, only_sqlite


@pytest.fixture
def filled(lab, ada):
    for name, right, more in [("a", 35, {"size": 90}), ("b", 68, {}), ("c", 35, {"size": 7})]:
        ada.enter(content=answers(right, **more), name=name, public="true")
    return lab


def test_order_direction_ties_and_missing_values(filled):
    assert filled.names() == ["b", "a", "c"]
    assert filled.names(order="asc") == ["a", "c", "b"]  # the earlier of equals, both ways
    assert filled.names(sort="error") == ["b", "a", "c"]  # lower is better
    assert filled.names(sort="size") == ["c", "a", "b"]
    assert filled.names(sort="size", order="desc") == ["a", "c", "b"]  # missing goes last
    rows = filled.board(sort="size")["rows"]
    assert [(row["rank"], row["tied_ranks"]) for row in rows] == [
        (3, [2, 3]),
        (2, [2, 3]),
        (1, None),
    ]


def test_sorting_uses_unrounded_numbers(make_lab):
    lab = make_lab(boards={"open": "precision = 0\ncolumns = ['accuracy.north']"})
    truth = lab.site.boards["open"].truth
    extra = ", ".join(f'"x{n}": {{"answer": "?", "group": "north"}}' for n in range(963))
    truth.write_text(f"{truth.read_text()[:-1]}, {extra}}}")
    ada = lab.person("ada")
    for name, right in [("2.0", 20), ("2.1", 21)]:
        ada.enter(content=answers(right), name=name, public="true")
    rows = lab.board()["rows"]
    assert [row["entry"]["scores"]["metrics"] for row in rows] == [{"accuracy.north": 2}] * 2
    assert lab.names() == ["2.1", "2.0"]


def test_the_filter_searches_anywhere_and_a_bad_one_is_refused(filled):
    assert filled.board(filter="(nor|sou)th")["metrics"] == [
        "accuracy",  # the column that the rows are sorted by
        "accuracy.north",
        "accuracy.south",
    ]
    for pattern in ("(", "a" * 201, r"(a)\1", r"(\pL{99}){9}"):
        response = filled.visitor.get("/api/v1/boards/open/entries", params={"filter": pattern})
        assert (response.status_code, codes(response)) == (400, ["bad_filter"])
    page = filled.visitor.get("/boards/open?filter=(")
    assert page.status_code == 400
    assert "missing )" in page.text
    assert "No metric matches" in filled.visitor.get("/boards/open?filter=zzz").text
    assert codes(filled.visitor.get("/api/v1/boards/open/entries?page=0")) == ["bad_parameter"]


def test_a_pattern_that_backtracks_for_ever_elsewhere_ends():
    assert search("(a+)+$", ["a" * 500 + "!", "baa"]) == ["baa"]


def test_bounds_and_counts_are_not_columns_of_their_own():
    names = ["x.cat.mean", "x.cat.lower", "x.cat.cnt", "y.cat.cnt", "params"]
    assert without_companions(names) == ["x.cat.mean", "y.cat.cnt", "params"]
    assert search("cat$", ["x.cat.mean"]) == ["x.cat.mean"]


def test_entries_differ_when_the_gap_exceeds_the_combined_half_widths():
    # Half-widths of 3 and 4 combine to 5.
    assert tied_ranks([55, 50], [(52, 58), (46, 54)]) == [(1, 2), (1, 2)]
    assert tied_ranks([55.1, 50], [(52.1, 58.1), (46, 54)]) == [None, None]
    chain = tied_ranks([58, 54, 50, 50], [(55, 61), (51, 57), (47, 53), (math.nan, math.nan)])
    assert chain == [(1, 2), (1, 3), (2, 3), None]


def test_pages_follow_one_another(filled, monkeypatch):
    monkeypatch.setattr(entries, "PAGE_SIZE", 2)
    monkeypatch.setattr("snellen.server.web.board_pages._ROWS", 2)
    assert [filled.names(page=page) for page in (1, 2, 3)] == [["b", "a"], ["c"], []]
    assert "p=2&amp;sort=accuracy" in filled.visitor.get("/boards/open").text


def test_downloads_need_no_login_and_hold_every_released_metric(filled):
    rows = filled.visitor.get("/api/v1/boards/open/download.json").json()["rows"]
    text = filled.visitor.get("/api/v1/boards/open/download.csv").content.decode("utf-8-sig")
    for row, line in zip(rows, csv.DictReader(io.StringIO(text)), strict=True):
        scores = row["entry"]["scores"]
        assert len(scores["metrics"]) == 4
        for name, value in scores["metrics"].items():
            cells = [float(line[key]) for key in (name, f"{name}.low", f"{name}.high")]
            assert cells == [value, *scores["intervals"][name]]
    one = filled.visitor.get(f"/api/v1/submissions/{rows[1]['entry']['id']}/download.csv")
    assert "\r\nsize,90.0,,\r\naccuracy,50.0," in one.text
    assert filled.visitor.get("/api/v1/boards/test/download.json").json()["rows"] == []


def test_the_filter_ignores_case():
    assert search("ap5|NEWSRC", ["AP50", "acc.any.newSrc.all", "AP"]) == [
        "AP50",
        "acc.any.newSrc.all",
    ]


@only_sqlite
def test_a_server_reads_its_boards_before_the_first_request(filled, monkeypatch):
    with live(filled.site) as url:
        monkeypatch.delattr(entries, "disclose")
        assert httpx2.get(f"{url}/boards/open").status_code == 200
