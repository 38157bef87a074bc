"""What a report holds, what it refuses, and how large it may grow."""

import base64
import io
import json
import os
import re
import warnings
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import snellen
from snellen.api.registry import find_benchmark
from snellen.core.errors import Notice
from snellen.demo.trials import run_trial
from snellen.render.cells import without_folders
from snellen.render.html import page
from tests.report.spotting import MARKUP, spot, write_images


@pytest.fixture
def write(tmp_path):
    def call(results, **options):
        path = snellen.report(results, tmp_path / "report.html", resamples=50, **options)
        return path.read_text("utf-8")

    return call


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Two saved CIRR results, and their images."""
    trial = run_trial(find_benchmark("cirr"), tmp_path_factory.mktemp("saved") / "cirr", 0)
    return *trial.saved, trial.files.images


def embedded(html):
    return json.loads(re.search('application/json">(.*?)</script>', html)[1])


def pictured(html):
    """The names of the pictures that a page holds or links to."""
    return {part["name"] for part in embedded(html)["parts"] if "slot" in part}


def parts(html):
    return re.findall(r"<h3 [^>]*>(\w+)</h3>", html)


def test_a_comparison_has_every_part_and_a_lone_result_all_the_others(write):
    others = ["Scores", "Errors", "Calibration", "Slices"]
    assert parts(write([spot("a", 20), spot("b", 45)])) == ["Comparison", *others]
    assert parts(write(spot("a", 20))) == others


def test_the_interval_is_the_one_that_scoring_gives(write):
    low, high = spot("a", 20).with_intervals(resamples=50).intervals["accuracy"]
    for results in (spot("a", 20), [spot("a", 20), spot("b", 45)]):
        assert f"95% interval [{low:.4f}, {high:.4f}]" in write(results)


def test_among_several_models_p_is_corrected_and_details_are_folded(write):
    html = write([spot("a", 20), spot("b", 45), spot("c", 10)])
    assert "Better than a" in html and "Worse than a" in html and "over 2 models" in html
    assert "<h4>c against a</h4>" in html
    assert "<summary>c: slices that moved most</summary>" in html


def test_a_model_against_itself_is_the_same_under_two_names(write):
    html = write([spot("a", 20)] * 2)
    assert "a (2) against a (1) on Spotting" in html
    assert "The same as a (1)" in html
    assert "p = 1.000" in html


@pytest.mark.parametrize(
    ("other", "title", "reason"),
    [
        ({"truth": "two"}, "odd", "truth (two against one)"),
        ({"of": 90}, "90 images", "their samples (90 against 60)"),
    ],
)
def test_results_that_cannot_be_compared_stand_apart_with_the_reason(write, other, title, reason):
    html = write([spot("a", 20), spot("odd", 30, **other), spot("b", 45)])
    first, second = html.split("<section ")[1:]
    assert "Better than a" in first
    assert f"odd: not compared with a, b. They differ in {reason}." in second
    assert f"<h2>Spotting ({title})</h2>" in second
    assert "Comparison" not in parts(second)


def test_a_result_without_detail_says_what_it_lacks(write):
    html = write(spot("a", 20, detailed=False))
    assert parts(html) == ["Scores", "Slices"]
    assert "not_detailed" in html


def test_the_same_inputs_give_the_same_file_with_no_trace_of_this_machine(write, tmp_path):
    images = write_images(tmp_path / "images", size=(8, 8))
    (images / "50.png").write_text("damaged")
    html = write([spot("a", 20), spot("b", 45)], images=images)
    assert html == write([spot("a", 20), spot("b", 45)], images=images)
    assert str(tmp_path) not in html


def test_every_plot_is_saved_as_svg(write, tmp_path):
    write([spot("a", 20), spot(MARKUP, 45)], plots=tmp_path / "plots")
    plots = sorted((tmp_path / "plots").iterdir())
    assert [path.name.removeprefix("spotting-") for path in plots] == [
        "accuracy-by-light.svg",
        "difference-from-a.svg",
        "gains.svg",
        "headline-metrics.svg",
        "precision-and-recall.svg",
        "reliability.svg",
    ]
    assert all(ElementTree.parse(path).getroot().tag.endswith("}svg") for path in plots)


def test_each_image_is_embedded_once(write, tmp_path):
    html = write([spot("a", 50), spot("b", 55)], images=write_images(tmp_path / "i", size=(8, 8)))
    assert [(one["width"], one["height"]) for one in embedded(html)["images"]] == [(8, 8)] * 10


def test_missing_and_damaged_images_are_left_out_with_warnings(write, tmp_path):
    images = write_images(tmp_path / "images", count=59)
    (images / "58.png").write_text("damaged")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        html = write(spot("a", 57), images=images)
    damaged, missing = (str(one.message) for one in caught)
    assert "58.png is not an image" in damaged
    assert "1 image not found: 59.png" in missing
    assert pictured(html) == {"57.png"}
    assert "missing_images" in html


def test_pictures_and_then_texts_give_way_to_the_size_limit_but_no_row(
    write, tmp_path, monkeypatch
):
    images = write_images(tmp_path / "images", size=(160, 160))
    monkeypatch.setattr(page, "MAX_BYTES", 700_000)
    html = write([spot("a", 30), spot("b", 20)], images=images)
    assert 500_000 < len(html.encode()) <= 700_000
    assert {f"{n}.png" for n in range(20, 30)} <= pictured(html)  # the broken ones keep theirs
    assert len(pictured(html)) < 40

    monkeypatch.setattr(page, "MAX_BYTES", len(write(spot("a", 60)).encode()) + 55_000)
    data = embedded(write(spot("a", 0), images=images))
    assert 0 < data["untold"] < 60 == len(data["ids"])


@pytest.mark.parametrize(("asked", "held"), [(3, 3), ("all", 60)])
def test_the_pictures_asked_for_are_held_whatever_the_limit(
    write, tmp_path, monkeypatch, asked, held
):
    monkeypatch.setattr(page, "MAX_BYTES", 1)
    images = write_images(tmp_path / "images", size=(8, 8))
    assert len(pictured(write(spot("a", 0), images=images, pictures=asked))) == held


def test_a_result_that_knows_its_images_needs_no_folder(write, tmp_path):
    root = {"image_root": os.fspath(write_images(tmp_path / "images", size=(8, 8)))}
    html = write(replace(spot("a", 58), provenance=root))
    assert pictured(html) == {"58.png", "59.png"}
    assert str(tmp_path) not in html


def test_paths_in_names_and_warnings_lose_their_folders(write):
    warning = Notice("odd", "/home/kim/runs/a.json has 2 boxes of no size.")
    html = write(replace(spot("/home/kim/a", 20), warnings=(warning,)))
    assert "a.json has 2 boxes" in html and "kim" not in html


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (
            "/home/kim/My Runs/a.json: bad (/data/b.json, /data/c.json)",
            "a.json: bad (b.json, c.json)",
        ),
        ("C:\\Users\\kim\\a.jpg", "a.jpg"),
        ("judge=/models/kim/qwen", "judge=qwen"),
        ("file:///home/kim/a.jpg", "a.jpg"),
        ("/data/a.json has classes of and/or", "a.json has classes of and/or"),
        *((same, same) for same in ("/m/01g317", "val/a.jpg", "https://a.org/b/c", "1 / 2 / 3")),
    ],
)
def test_only_absolute_paths_are_cut(text, shown):
    assert without_folders(text) == shown


@pytest.mark.parametrize("owner", [0, 1])
def test_slices_show_both_models_if_only_one_has_the_attributes(write, tmp_path, owner):
    results = [spot("a", 20), spot("b", 45)]
    camera = {"camera": {number: f"c{number % 3}" for number in range(60)}}
    results[owner] = results[owner].with_slices(attributes=camera, resamples=50)
    write(results, plots=tmp_path)
    marks = ElementTree.parse(tmp_path / "spotting-accuracy-by-camera.svg").iterfind(
        ".//*[@data-series]"
    )
    assert [one.get("data-series") for one in marks] == ["a", "b"] * 3


@pytest.mark.parametrize(
    "image",
    [
        Image.fromarray(np.full((4, 4), 4000, np.uint16)),
        Image.new("RGBA", (4, 4)),
        Image.new("1", (4, 4), 1),
    ],
    ids=["deep", "transparent", "bilevel"],
)
def test_images_of_any_mode_come_out_as_a_viewer_shows_them(write, tmp_path, image):
    image.save(tmp_path / "59.png")
    (small,) = embedded(write(spot("a", 59), images=tmp_path))["images"]
    webp = base64.b64decode(small["src"].partition(",")[2])
    assert np.asarray(Image.open(io.BytesIO(webp))).min() > 250


@pytest.mark.parametrize(("results", "code"), [([], "usage"), ([{"AP": 1}], "not_a_result")])
def test_what_is_not_a_result_is_refused(write, results, code):
    with pytest.raises(snellen.InputError) as refusal:
        write(results)
    assert refusal.value.code == code


def test_the_command_writes_a_report_of_saved_results(cli, saved, tmp_path):
    *results, images = saved
    output = tmp_path / "new folder" / "é.html"
    options = ["--images", tmp_path, "--images", f"cirr={images}", "--resamples", 50]
    outcome = cli("report", *results, "-o", output, *options, "--title", "Mine", "--json")
    assert (outcome.status, outcome.json["report"]) == (0, str(output))
    assert "<h1>Mine</h1>" in output.read_text("utf-8")
    assert len(pictured(output.read_text("utf-8"))) == 120


def test_the_command_refuses_bad_paths_and_leaves_files_alone(cli, saved, tmp_path):
    result, output = saved[0], tmp_path / "report.html"
    output.write_text("mine")
    before = result.read_bytes()
    for arguments, code in [
        ((result, "-o", result), "output_is_input"),
        ((result, "-o", tmp_path), "unwritable"),
        ((result, "-o", output, "--plots", output), "unwritable"),
        ((result, "-o", output, "--images", tmp_path / "absent"), "not_a_folder"),
        ((result, "-o", output, "--pictures", "-1"), "bad_option"),
        ((result, "-o", output, "--pictures", "9", "--link-images"), "bad_option"),
        ((result, "-o", output, "--score-threshold", "nan"), "bad_option"),
        ((output, "-o", tmp_path / "other.html"), "not_a_result"),
    ]:
        outcome = cli("report", *arguments, "--json")
        assert (outcome.status, outcome.codes) == (2, [code])
    assert (result.read_bytes(), output.read_text()) == (before, "mine")
