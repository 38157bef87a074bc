"""Finding what quantisation broke in DETR, on the real 50 COCO images."""

import csv
import re

import pytest

import snellen
from snellen.engines.detection.suspects import suspect_rows
from tests.report.pages import COUNTS, UNREADABLE, cards, counts, panel

BASE, NEW = "detr_torch", "detr_onnx_int8"
TYPES = {"Hit": "tp", "Wrong class": "cls", "Poor location": "loc", "Class and location": "both"}
TYPES |= {"Duplicate": "dupe", "Background": "bkg", "Missed": "miss"}


@pytest.fixture(scope="module")
def runs(data):
    val = data / "coco/val2017_50"
    return {m: (val / "instances.json.gz", val / f"results/{m}.json.gz") for m in (BASE, NEW)}


@pytest.fixture(scope="module")
def results(runs):
    return [snellen.score("coco", *files) for files in runs.values()]


@pytest.fixture(scope="module")
def path(data, results, tmp_path_factory):
    path, images = tmp_path_factory.mktemp("detr") / "r.html", data / "coco/val2017_50/images"
    return snellen.report(results, path, images=images, resamples=200)


@pytest.fixture
def page(visit, path):
    return visit(path)


@pytest.mark.parametrize("screen", [(1280, 720), (390, 844)])
def test_the_first_screen_has_the_verdict_and_the_most_broken_image(page, results, screen):
    page.set_viewport_size(dict(zip(("width", "height"), screen, strict=True)))
    before, after = ({row["id"]: row["score"] or 0 for row in one.samples()} for one in results)
    assert cards(page) == sorted(before, key=lambda key: after[key] - before[key])[:4]
    assert cards(page)[0] == "17627"
    first = page.locator(".example").first
    assert first.locator(".name").all_text_contents() == [BASE, NEW]
    assert first.locator(".causes button").first.inner_text() == "bus 1.00 → 0.00"
    for part in (page.get_by_text(f"Worse than {BASE}"), *first.locator("img").all()):
        box = part.bounding_box()
        assert 0 < box["y"] + box["height"] / 2 < screen[1]


@pytest.mark.parametrize("labelled", [True, False])
def test_a_signoff_opens_on_its_verdict_and_the_images(runs, cli, visit, tmp_path, labelled):
    (truth, base), (_, new), path = runs[BASE], runs[NEW], tmp_path / "r.html"
    options = [
        "--images",
        truth.with_name("images"),
        "--pictures",
        9,
        "--resamples",
        100,
        "-o",
        path,
    ]
    assert cli("signoff", base, new, *options, *(["--truth", truth] * labelled)).status in (1, 3)
    page = visit(path)
    assert str(truth.parent) not in page.content()
    assert "holds 9 of 50 pictures" in page.locator(".pictures-held").inner_text()
    if labelled:
        assert cards(page)[0] == "17627"
    else:
        assert page.locator(".example .tag").first.text_content()[2:].startswith("class ")
    for width, height in ((1280, 720), (390, 844)):
        page.set_viewport_size({"width": width, "height": height})
        for part in (page.locator(".ruling"), page.locator(".example img").first):
            box = part.bounding_box()
            assert 0 < box["y"] + box["height"] / 2 < height
        assert page.evaluate(UNREADABLE) == []


def test_a_search_finds_an_image_by_its_file_name(page, path):
    page.get_by_role("searchbox", name="Search").fill("000000397133.JPG")
    assert cards(page) == ["397133"]
    assert "000000397133.jpg" in path.read_text("utf-8")
    assert "all 50 pictures" in page.locator(".pictures-held").inner_text()


@pytest.mark.parametrize("model", [BASE, NEW])
def test_the_counts_equal_those_of_diagnose(page, runs, model):
    found = snellen.diagnose("coco", *runs[model]).metrics
    shown = counts(page)[model]  # at 0.5, where `diagnose` gives precision and recall
    assert (shown["Precision"], shown["Recall"]) == (
        round(found["precision"], 4),
        round(found["recall"], 4),
    )
    page.get_by_role("slider").press("Home")
    shown = counts(page)[model]
    assert {name: shown[name] for name in TYPES} == {
        n: found[f"errors.{k}"] for n, k in TYPES.items()
    }


def test_one_classs_misses_are_those_that_diagnose_lists(page, runs, cli, tmp_path):
    assert cli("diagnose", "coco", *runs[NEW], "--csv", tmp_path / "rows.csv").status == 0
    rows = csv.DictReader((tmp_path / "rows.csv").read_text("utf-8-sig").splitlines())
    missed = [row["image_id"] for row in rows if (row["class"], row["type"]) == ("person", "miss")]
    page.get_by_role("button", name=NEW).first.click()
    page.get_by_role("combobox", name="Class").select_option("person")
    page.get_by_role("combobox", name="Outcome").select_option("Missed")
    page.get_by_role("slider").press("Home")
    if page.get_by_role("button", name="Show more").is_visible():
        page.get_by_role("button", name="Show more").click()
    assert counts(page)[NEW]["Missed"] == len(missed) > 0
    assert set(cards(page)) == set(missed)
    assert page.locator(".example g.miss:not(.faint)").count() == len(missed)


def test_a_count_in_a_table_opens_just_that_many(page):
    table = panel(page, "Confused classes")
    table.get_by_role("button", name=BASE).click()
    row = table.locator("tbody tr:visible").first
    true, taken, number, _ = row.locator("th, td").all_text_contents()
    row.get_by_role("link", name=number, exact=True).first.click()
    assert counts(page)[BASE]["Wrong class"] == int(number)
    assert page.get_by_role("button", name=f"{true} taken for {taken}").is_visible()
    assert set(page.locator(".example .name").all_text_contents()) == {BASE}

    link = (
        panel(page, "Errors at IoU 0.5").locator("tr", has_text="Background").locator("td a").first
    )
    link.click()
    assert counts(page)[BASE]["Background"] == int(link.text_content().replace(",", ""))
    assert re.search(f"model={BASE}(&|$)", page.url)


def test_a_large_picture_has_all_its_boxes_told_apart_by_line_and_sign(visit, path, results):
    page = visit(path, f"#open=17627&model={NEW}&min=all")
    (row,) = (row for row in results[1].samples() if row["id"] == "17627")
    dashes = set()
    for tone, sign, key in [
        ("hit", "✓", "found"),
        ("false", "✕", "false_positives"),
        ("miss", "○", "missed"),
    ]:
        boxes = page.locator(f"dialog g.{tone} .box")
        assert boxes.count() == page.locator("dialog .marks li", has_text=sign).count() == row[key]
        dashes.add(boxes.first.evaluate("(box) => getComputedStyle(box).strokeDasharray"))
    assert len(dashes) == 3


def test_suspect_labels_are_drawn_likeliest_first(page, results):
    suspects = list(suspect_rows(results[1].evidence))
    page.get_by_role("slider").fill("95")  # a suspect goes with the detection that raised it
    assert 0 < counts(page)[NEW]["Suspect label"] < len(suspects)
    panel(page, "Suspect labels").get_by_role("link").first.click()
    assert counts(page)[NEW]["Suspect label"] == len(suspects)
    assert cards(page) == list(dict.fromkeys(row[1] for row in suspects))[:8]
    assert page.locator("dialog g.suspect").count() == sum(
        row[1] == suspects[0][1] for row in suspects
    )


def test_firefox_opens_searches_filters_and_counts_alike(firefox, path, runs):
    def listed():
        return [one.text for one in firefox.find_elements("css selector", ".example .id")]

    def control(selector):
        return firefox.find_element("css selector", f".controls {selector}")

    firefox.navigate(path.as_uri())
    first = firefox.find_element("css selector", ".example img").rect
    assert listed()[0] == "17627"
    assert first["y"] + first["height"] < firefox.execute_script("return innerHeight")
    control("[name=q]").send_keys("397133")
    assert listed() == ["397133"]
    firefox.go_back()
    assert listed()[0] == "17627"

    control("[name=min]").send_keys("\ue011")  # WebDriver's Home key
    found = snellen.diagnose("coco", *runs[NEW]).metrics
    shown = firefox.execute_script(f"return ({COUNTS})(arguments[0])", [control("table")])[NEW]
    assert [shown[name] for name in TYPES] == [found[f"errors.{key}"] for key in TYPES.values()]
    for option in ("person", "Missed"):
        control(f"option[value={option}]").click()
    assert firefox.get_url().endswith("#min=all&class=person&type=Missed")
    drawn = firefox.find_elements("css selector", ".example g.miss:not(.faint)")
    assert {one.text for one in firefox.find_elements("css selector", ".tag")} - {""} == {
        "○ person"
    }
    assert drawn
