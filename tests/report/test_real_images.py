"""Reports on the real 50 COCO images."""

import pytest

import snellen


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
    page.locator('[data-row="Wrong class"]').click()
    cards = page.locator("dialog .example").all()
    assert len(cards) == 12
    for card in cards:
        assert card.locator("img").evaluate("(image) => image.naturalWidth") > 200
        assert card.locator("g.truth").count() and card.locator("g.prediction").count()


def test_masks_are_drawn_inside_their_boxes(val, visit, tmp_path):
    predictions = val / "results/yolov8n_seg.json.gz"
    result = snellen.score("coco", val / "instances.json.gz", predictions, iou_type="segm")
    page = visit(snellen.report(result, tmp_path / "r.html", images=val / "images", resamples=50))
    masked = page.locator(".samples g.truth:has(.area)").all()
    assert masked
    for shape in masked:
        box, area = (shape.locator(part).bounding_box() for part in (".box", ".edge"))
        assert area == pytest.approx(box, abs=4)
