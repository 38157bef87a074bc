"""The scenes that demos paint."""

import numpy as np
import pytest
from PIL import Image

from snellen.formats.synthetic import LABELS, Thing, paint_scene, save_scene, silhouette


@pytest.mark.parametrize("label", [*LABELS, "anything else"])
def test_an_icon_fills_its_box_and_no_more(label):
    rows, columns = np.nonzero(silhouette((200, 160), Thing(label, (40, 30, 140, 130))))
    extent = (columns.min(), rows.min(), columns.max(), rows.max())
    assert extent == pytest.approx((40, 30, 140, 130), abs=4)


def test_a_seed_gives_one_scene_and_a_thing_takes_its_colour():
    things = [Thing("square", (10, 10, 40, 40), "#ff0000"), Thing("dog", (50, 20, 50, 20))]
    scene = paint_scene((80, 60), things, seed=1)
    assert scene == paint_scene((80, 60), things, seed=1) != paint_scene((80, 60), things, seed=2)
    assert scene.getpixel((25, 25)) == (255, 0, 0)


@pytest.mark.parametrize(("name", "kind"), [("a/scene.jpg", "JPEG"), ("scene.png", "PNG")])
def test_a_scene_is_saved_as_its_name_says(tmp_path, name, kind):
    save_scene(tmp_path / name, (64, 48), [])
    with Image.open(tmp_path / name) as image:
        assert (image.format, image.size) == (kind, (64, 48))
