"""A truth in any layout, standing for the images where it knows them."""

import shutil

import pytest
from PIL import Image

import snellen
from tests.runners.detection.models import write_image


@pytest.fixture
def yolo(scene):
    """The scene as a YOLO data set, whose classes are in another order than the model's."""
    root = scene.root / "pets"
    for split in ("val", "train"):
        (root / "labels" / split).mkdir(parents=True)
        for stem in ("001", f"a.{split}"):
            write_image(root / "images" / split / f"{stem}.png")
            rows = (
                "1 0.25 0.25 0.5 0.5\n0 0.75 0.5 0.5 1" if split == "val" else "0 0.1 0.1 0.1 0.1"
            )
            (root / "labels" / split / f"{stem}.txt").write_text(rows)
    (root / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [dog, cat]\n")
    return root


@pytest.mark.parametrize("form", ["yaml", "folder", "zip"])
def test_a_yolo_data_set_stands_for_its_images(scene, yolo, form):
    archive = shutil.make_archive(scene.root / "pets", "zip", yolo)
    scene.images = {"yaml": yolo / "data.yaml", "folder": yolo, "zip": archive}[form]
    outcome = scene.run()
    assert outcome.json["metrics"]["AP"] == pytest.approx(1) and outcome.codes == []
    assert (scene.rows[0]["image_id"], scene.rows[0]["category_name"]) == ("001", "cat")
    shutil.copy(scene.output, alone := scene.root / "alone.json")  # without its record
    assert snellen.score("coco", scene.images, alone).metrics["AP"] == pytest.approx(1)
    assert scene.run("--split", "train").json["metrics"]["AP"] == 0


def test_the_truth_alone_will_do(scene, yolo):
    run = snellen.run(scene.model, truth=yolo / "data.yaml", labels=scene.labels)
    assert run.metrics["AP"] == pytest.approx(1)
    with pytest.raises(snellen.InputError, match="does not say where its images are"):
        snellen.run(scene.model, truth=scene.truth)


def test_a_data_yaml_serves_as_the_labels(scene, yolo):
    scene.labels = yolo / "data.yaml"
    scene.score()
    assert [row["category_id"] for row in scene.rows[:2]] == [2, 1]


def test_a_yolo_data_sets_images_are_turned_as_its_labels_are(scene, yolo):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (40, 80)).save(yolo / "images/val/001.png", exif=exif)
    scene.images = yolo
    assert scene.run().codes == []
    assert scene.run("--no-exif").codes == ["image_size_differs"]
