"""The report in headless Chromium, used as a reader would."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

import snellen
from tests.report.pages import EXTENT, cards, counts, panel
from tests.report.spotting import MARKUP, spot, write_images


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    results = [spot("old", 20), spot(MARKUP, 45)]
    images = write_images(folder / "images")
    return snellen.report(results, folder / "report.html", images=images, resamples=50, note=MARKUP)


@pytest.fixture
def page(visit, path):
    return visit(path)


def row_names(table):
    return table.locator("tbody th:visible").all_text_contents()


def test_the_headline_gives_each_score_and_the_verdict(page):
    assert page.locator(".score b").all_text_contents() == ["0.3333", "0.7500"]
    assert "Better than old +0.4167" in page.locator(".headline").last.text_content()


def test_users_text_stays_text(page):
    assert page.title() == f"{MARKUP} against old on Spotting"
    assert page.locator(".lead").text_content() == MARKUP
    for place in ("dd", "figcaption", ".tag.truth"):
        assert page.locator(f".example {place}").first.text_content() == MARKUP
    assert page.locator("img[src=x]").count() == 0


def test_columns_sort_as_numbers_with_undefined_last_and_rows_filter(page):
    table = panel(page, "Per class")
    size = table.get_by_role("button", name="Size")
    size.click()
    assert row_names(table)[::29] == ["kind 26", "cat"]  # 1,180 is above 990
    size.click()
    assert row_names(table)[::29] == ["dog", "cat"]
    table.get_by_role("searchbox").fill("KIND 2")
    assert row_names(table) == ["kind 2", *(f"kind {number}" for number in range(20, 27))]


def test_tabs_switch_between_the_models_tables(page):
    table = panel(page, "First miss")
    assert row_names(table) == ["45"]
    table.get_by_role("button", name="old").click()
    assert row_names(table) == ["20"]


def test_the_page_opens_on_the_samples_that_changed(page):
    assert cards(page) == ["20", "21", "22", "23"]
    assert page.locator(".chips button").all_text_contents() == [
        "0 broken",
        "25 fixed",
        "35 unchanged",
    ]
    page.get_by_role("button", name="35 unchanged").click()
    assert cards(page) == ["45", "46", "47", "48"]  # the lowest scores first


def test_every_sample_has_a_card(page):
    while page.get_by_role("button", name="Show more").is_visible():
        page.get_by_role("button", name="Show more").click()
    assert sorted(map(int, cards(page))) == list(range(60))


def test_a_models_number_opens_that_models_samples_and_back_undoes_it(page):
    row = panel(page, "Per class").locator("tr", has_text="kind 22")  # images 25 and 55
    name, old, new = row.get_by_role("link").all()
    for link, expected, sides in [
        (old, ["25", "55"], 2),
        (new, ["55"], 1),
        (name, ["55", "25"], 4),
    ]:
        link.click()
        assert (cards(page), page.locator(".example .side").count()) == (expected, sides)
    page.go_back()
    assert cards(page) == ["55"]


def test_a_bar_opens_its_models_samples_and_its_row_works_by_keyboard(page):
    row = page.locator('[data-row="missed"]').first
    row.locator('[data-series="old"] rect').click()
    assert page.locator(".found-count b").inner_text() == "40 of 60 images"
    assert page.locator(".example .name").first.text_content() == "old"
    row.press("Enter")
    assert page.url.endswith("#type=missed")
    assert [one["missed"] for one in counts(page).values()] == [40, 15]


def test_a_slice_leads_to_just_its_samples(page):
    page.locator('[data-row="night (n=30)"]').first.press("Enter")
    assert page.locator(".found-count b").inner_text() == "30 of 60 images"
    assert cards(page) == ["21", "23", "25", "27"]


def test_an_address_restores_the_view_and_one_that_is_wrong_shows_nothing(page, visit, path):
    page.get_by_role("combobox", name="Class").select_option(MARKUP)
    page.locator(".example").first.click()
    shared = visit(path, "#" + page.url.partition("#")[2])
    assert cards(shared) == ["32"] == shared.locator("dialog .id").all_text_contents()
    assert cards(visit(path, "#class=unicorn&model=nobody&min=x&open=%FF")) == []


def test_the_large_view_steps_through_the_list_and_closes(page):
    page.get_by_role("button", name="20", exact=True).click()
    page.keyboard.press("ArrowRight")
    assert page.locator("dialog .id").text_content() == "21"
    page.go_back()
    assert not page.get_by_role("dialog").is_visible()
    page.go_forward()
    page.keyboard.press("Escape")
    assert not page.get_by_role("dialog").is_visible()


def test_among_three_models_any_stands_beside_the_base(visit, tmp_path):
    results = [spot("a", 20), spot("b", 45), spot("c", 10)]
    page = visit(snellen.report(results, tmp_path / "report.html", resamples=50))
    page.get_by_role("button", name="a → c").first.click()
    assert cards(page)[:2] == ["10", "11"]
    assert page.locator(".chips .broken").inner_text() == "10 broken"


def test_linked_images_load_from_beside_the_report(visit, tmp_path):
    images = write_images(tmp_path / "my #images", size=(8, 8))
    path = tmp_path / "out/report.html"
    snellen.report(spot("a", 59), path, images=images, link_images=True, resamples=50)
    assert "data:image" not in path.read_text("utf-8") and tmp_path.name not in path.read_text(
        "utf-8"
    )
    page = visit(path, allowed=[(images / "59.png").as_uri()])
    assert (
        page.locator(".frame img").evaluate("(one) => one.decode().then(() => one.naturalWidth)")
        == 8
    )


def test_shapes_lie_where_their_coordinates_say(page):
    frame = page.locator(".frame").first
    expected = {
        ".truth .box": [0.1, 0.2, 0.5, 0.6],
        ".truth .area": [0.5, 0.5, 1, 1],
        ".truth .edge": [0.5, 0.5, 1, 1],
        ".prediction .box": [0, 0, 0.75, 1],
        ".prediction .line": [0.125, 0.25, 0.625, 0.75],
        ".input .line": [0.1, 0.1, 0.3, 0.5],
    }
    for selector, corners in expected.items():
        assert frame.locator(selector).evaluate(EXTENT) == pytest.approx(corners, abs=0.01)
    assert frame.locator("img").evaluate("(image) => image.naturalWidth") == 200


def test_a_layer_can_be_switched_off(page):
    page.get_by_role("checkbox", name="Prediction").uncheck()
    frame = page.locator(".frame").first
    assert frame.locator(".tag:visible").all_text_contents() == [MARKUP]
    assert not frame.locator("g.prediction").is_visible()


def test_a_plot_saves_as_svg_with_the_chosen_line(page):
    plot = panel(page, "Precision and recall")
    plot.get_by_role("combobox").select_option("dog")
    with page.expect_download() as download:
        plot.get_by_role("button", name="Save SVG").click()
    assert download.value.suggested_filename == "spotting-precision-and-recall-dog.svg"
    words = [one.text for one in ElementTree.parse(download.value.path()).iterfind(".//{*}text")]
    assert "dog" in words and "cat" not in words


def test_long_names_do_not_widen_a_phone(visit, tmp_path):
    name = "checkpoint_" * 20
    results = [spot(name, 20), spot(name + "2", 45), spot(name, 30, truth="two")]
    for given in (results[:2], results):
        page = visit(snellen.report(given, tmp_path / "r.html", resamples=50, note=name))
        page.set_viewport_size({"width": 340, "height": 740})
        page.get_by_role("button", name="Filters").first.click()
        assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_without_images_samples_are_text_and_say_how_to_get_pictures(visit, tmp_path):
    page = visit(snellen.report(spot("only", 59), tmp_path / "report.html", resamples=50))
    assert page.locator(".example").first.locator("dd").all_text_contents() == [MARKUP, "59.png"]
    assert "--images" in page.locator(".pictures-held").inner_text()


def test_results_of_the_first_release_list_their_samples(visit, tmp_path):
    stored = sorted((Path(__file__).parents[1] / "cases/stored/v1").glob("*.result"))
    page = visit(snellen.report(stored, tmp_path / "r.html", resamples=50))
    listed = page.locator("section:has(.example)")
    shown = listed.evaluate_all("(all) => all.map((one) => one.dataset.benchmark)")
    assert set(shown) == {snellen.load(path).benchmark for path in stored}
