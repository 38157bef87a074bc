"""The report in headless Chromium, used as a reader would."""

from xml.etree import ElementTree

import pytest

import snellen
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


def panel(page, title):
    return page.locator(".panel", has=page.get_by_role("heading", name=title, exact=True))


def row_names(table):
    return table.locator("tbody th:visible").all_text_contents()


def test_the_headline_gives_each_score_and_the_verdict(page):
    assert page.locator(".score b").all_text_contents() == ["0.3333", "0.7500"]
    assert "Better than old +0.4167" in page.locator(".headline").last.text_content()


def test_users_text_stays_text(page):
    assert page.title() == f"{MARKUP} against old on Spotting"
    assert page.locator(".lead").text_content() == MARKUP
    for place in ("dd", "figcaption", ".tag.truth"):
        assert page.locator(f".samples {place}").first.text_content() == MARKUP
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


def test_a_class_opens_each_models_samples(page):
    panel(page, "Per class").get_by_role("button", name="kind 22").click()  # images 25 and 55
    dialog = page.get_by_role("dialog")
    assert dialog.locator("h5 b").all_text_contents() == ["55"]
    dialog.get_by_role("button", name="old").click()
    assert dialog.locator("h5 b").all_text_contents() == ["25", "55"]
    page.keyboard.press("Escape")
    assert not dialog.is_visible()


def test_an_error_bar_opens_its_samples_by_mouse_or_keyboard(page):
    bar = page.locator('[data-row="missed"]')
    for act in (bar.click, lambda: bar.press("Enter")):
        act()
        assert page.locator("dialog h4").inner_text() == "missed12 of 15"
        page.get_by_role("button", name="Close").click()


def test_the_samples_that_a_model_fixed_are_shown_as_the_base_failed_them(page):
    page.get_by_role("button", name="Fixed by").click()
    assert page.locator(".samples h5 b").all_text_contents() == [str(n) for n in range(20, 26)]
    assert page.locator(".samples .tabs").inner_text() == "old"


def test_shapes_lie_where_their_coordinates_say(page):
    frame = page.locator(".frame").first
    extent = """(path) => {
        const own = path.getBoundingClientRect();
        const image = path.closest(".frame").querySelector("img").getBoundingClientRect();
        const x = (at) => (at - image.left) / image.width;
        const y = (at) => (at - image.top) / image.height;
        return [x(own.left), y(own.top), x(own.right), y(own.bottom)];
    }"""
    expected = {
        ".truth .box": [0.1, 0.2, 0.5, 0.6],
        ".truth .area": [0.5, 0.5, 1, 1],
        ".truth .edge": [0.5, 0.5, 1, 1],
        ".prediction .box": [0, 0, 0.75, 1],
        ".prediction .line": [0.125, 0.25, 0.625, 0.75],
        ".input .line": [0.1, 0.1, 0.3, 0.5],
    }
    for selector, corners in expected.items():
        assert frame.locator(selector).evaluate(extent) == pytest.approx(corners, abs=0.01)
    assert frame.locator("img").evaluate("(image) => image.naturalWidth") == 200


def test_a_layer_can_be_switched_off(page):
    page.get_by_label("Prediction", exact=True).uncheck()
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


def test_nothing_overflows_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_without_images_samples_are_text_and_say_how_to_get_pictures(visit, tmp_path):
    page = visit(snellen.report(spot("only", 59), tmp_path / "report.html", resamples=50))
    assert page.locator(".samples dd").all_text_contents() == [MARKUP, "59.png"]
    assert "--images" in page.locator(".samples .note").inner_text()
