"""Reports on the real 50 COCO images."""

import pytest

import snellen
from tests.report.pages import EXTENT, cards


@pytest.fixture
def val(data):
    return data / "coco/val2017_50"


def test_yolo_against_the_ssd(val, visit, tmp_path):
    results = [
        snellen.score("coco", val / "instances.json.gz", val / "results" / name)
        for name in ("ssd_mobilenet_v1.json", "yolov8n_seg.json.gz")
    ]
    path = snellen.report(results, tmp_path / "report.html", images=val / "images", resamples=50)
    page = visit(path)
    assert page.locator(".score b").all_text_contents() == ["0.1836", "0.3122"]
    assert page.locator(".headline .better").inner_text() == "Better than ssd_mobilenet_v1"
    page.locator('[data-row="Wrong class"]').first.press("Enter")
    assert len(cards(page)) == 4
    for card in page.locator(".example").all():
        assert card.locator("img").first.evaluate("(image) => image.naturalWidth") > 200
        assert card.locator("g.false").count() and not card.locator("g.hit").count()


def test_every_mask_is_drawn_inside_its_box(val, visit, tmp_path):
    predictions = val / "results/yolov8n_seg.json.gz"
    result = snellen.score("coco", val / "instances.json.gz", predictions, iou_type="segm")
    path = snellen.report(result, tmp_path / "r.html", images=val / "images", resamples=50)
    page = visit(path, "#min=all&open=17627")
    shapes = page.locator("dialog g.false, dialog g.hit").all()
    assert len(shapes) == page.locator("dialog :is(g.false, g.hit):has(.area)").count() > 10
    for shape in page.locator("dialog g.miss").all():
        box, edge = (shape.locator(part).evaluate(EXTENT) for part in (".box", ".edge"))
        assert edge == pytest.approx(box, abs=0.005)


def test_xnnpack_against_the_built_in_kernels(data, val, cli, visit, tmp_path):
    model, truth = data / "coco/model", val / "instances.json.gz"
    run = ["run", "tflite", model / "detect.tflite", val / "images", "--truth", truth]
    results = []
    for delegate in ("none", "xnnpack"):
        output = tmp_path / f"{delegate}.json"
        options = ["--labels", model / "labelmap.txt", "--delegate", delegate, "-o", output]
        assert cli(*run, *options).status == 0
        results.append(snellen.score("coco", truth, output, protocol="tflite"))
    page = visit(snellen.report(results, tmp_path / "r.html", images=val / "images", resamples=50))
    scores = list(map(float, page.locator(".score b").all_text_contents()))
    assert scores == pytest.approx([0.1547, 0.1495], abs=0.01)  # kernels differ a little by CPU
    assert page.get_by_role("heading", name="Latency in milliseconds").is_visible()
    assert page.locator(".example img").count() == 8
