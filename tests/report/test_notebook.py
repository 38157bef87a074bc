"""Results as a notebook displays them."""

from dataclasses import replace

from snellen.core.errors import Notice
from tests.report.spotting import MARKUP, spot


def test_a_result_displays_its_tables_slices_warnings_and_signature(visit, tmp_path):
    result = replace(spot("a", 20).with_slices(resamples=50), warnings=(Notice("odd", MARKUP),))
    (tmp_path / "cell.html").write_text("<meta charset=utf-8>" + result._repr_html_(), "utf-8")
    page = visit(tmp_path / "cell.html")
    assert page.locator("tbody th:visible").all_text_contents() == ["day", "night"]
    page.get_by_text("Per class").click()
    assert page.locator("details tbody tr").first.inner_text().split() == ["cat", "–", "0.50"]
    assert page.locator(".warning").inner_text() == f"{MARKUP} [odd]"
    assert page.locator("code").inner_text() == result.signature
    assert page.locator("script, img").count() == 0


def test_only_a_diagnosed_result_displays_its_diagnosis():
    scored = spot("a", 20)
    diagnosed = replace(scored, metrics=scored.metrics | {"ece": 0.5})
    assert "Gains" not in scored._repr_html_()
    assert "Gains" in diagnosed._repr_html_()
