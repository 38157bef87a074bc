"""Images whose size or EXIF turn is not what their labels assume."""

import warnings
from dataclasses import replace

import pytest
from PIL import ExifTags, Image

import snellen
from tests.report.pages import EXTENT

# The label is the top left quarter of an upright picture of 100 × 200, and only that is red.
TRUTH = {
    "images": [{"id": 1, "file_name": "a.jpg", "width": 100, "height": 200}],
    "categories": [{"id": 1, "name": "red"}],
    "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 50, 100], "area": 9}],
}
FOUND = [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 50, 100], "score": 0.9}]
COLOUR_AT = """async (image, [x, y]) => {
    await image.decode();
    const pen = new OffscreenCanvas(100, 100).getContext("2d");
    pen.drawImage(image, 0, 0, 100, 100);
    return pen.getImageData(x, y, 1, 1).data[0];
}"""


def save(folder, size, *, quarter_turned=False, tag=1):
    image = Image.new("RGB", size)
    image.paste("red", (0, 0, size[0] // 2, size[1] // 2))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = tag
    (image.rotate(90, expand=True) if quarter_turned else image).save(folder / "a.jpg", exif=exif)


def write(folder, result=None, **options):
    result = result or snellen.score("coco", TRUTH, FOUND)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        path = snellen.report(result, folder / "r.html", images=folder, resamples=50, **options)
    return path, any("may not fit" in str(one.message) for one in caught)


@pytest.mark.parametrize(
    ("size", "how", "options"),
    [
        ((50, 100), {}, {}),
        ((100, 200), {"quarter_turned": True, "tag": 6}, {}),
        ((100, 200), {"tag": 6}, {}),
        ((100, 200), {"tag": 6}, {"link_images": True}),
    ],
    ids=["resized", "labelled upright", "labelled as stored", "as stored and linked"],
)
def test_the_box_lands_on_its_object(visit, tmp_path, size, how, options):
    save(tmp_path, size, **how)
    path, flagged = write(tmp_path, **options)
    page = visit(path)
    assert page.locator("g.hit .box").evaluate(EXTENT) == pytest.approx([0, 0, 0.5, 0.5], abs=0.01)
    places = [(25, 25), (75, 25), (25, 75)]
    assert [page.locator(".frame img").evaluate(COLOUR_AT, at) > 200 for at in places] == [1, 0, 0]
    assert not flagged


@pytest.mark.parametrize(
    ("size", "tag", "words"),
    [
        ((200, 100), 1, "is 200 × 100, but its labels are for 100 × 200"),
        ((100, 200), 3, "EXIF turn"),
    ],
)
def test_what_cannot_be_settled_is_flagged(visit, tmp_path, size, tag, words):
    save(tmp_path, size, tag=tag)
    path, flagged = write(tmp_path)
    assert flagged and words in visit(path).locator(".doubt").inner_text()


def test_a_result_without_sizes_flags_an_image_that_its_labels_overrun(tmp_path):
    result = snellen.score("coco", TRUTH, FOUND)
    samples = {name: column for name, column in result.evidence.samples.items() if name != "size"}
    save(tmp_path, (20, 40))
    path, flagged = write(
        tmp_path, replace(result, evidence=replace(result.evidence, samples=samples))
    )
    assert flagged and "its labels reach 50 × 100" in path.read_text("utf-8")
