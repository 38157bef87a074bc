"""The scenes that demos paint."""

from dataclasses import replace

import pytest
from PIL import Image, ImageChops, ImageOps

from snellen.core.scenes import Scene, Thing
from snellen.demo.painter import LABELS, paint, paint_scenes


@pytest.mark.parametrize("label", [*LABELS, "anything else"])
def test_an_icon_fills_its_box_and_no_more(label):
    empty = Scene((200, 160), [], sky="dusk")
    painted = paint(replace(empty, things=[Thing(label, (40, 30, 140, 130))]))
    extent = ImageChops.difference(paint(empty), painted).getbbox()
    assert extent == pytest.approx((40, 30, 141, 131), abs=4)


def test_a_seed_gives_one_scene_and_a_thing_takes_its_colour():
    things = [Thing("square", (10, 10, 40, 40), "#ff0000"), Thing("dog", (50, 20, 50, 20))]
    scene = Scene((80, 60), things, seed=1)
    assert paint(scene) == paint(scene) != paint(replace(scene, seed=2))
    assert paint(scene).getpixel((25, 25)) == (255, 0, 0)
    assert paint(replace(scene, distort=ImageOps.invert)).getpixel((25, 25)) == (0, 255, 255)


@pytest.mark.parametrize(("name", "kind"), [("a/scene.jpg", "JPEG"), ("scene.png", "PNG")])
def test_a_scene_is_saved_as_its_name_says(tmp_path, name, kind):
    paint_scenes({tmp_path / name: Scene((64, 48), [])})
    with Image.open(tmp_path / name) as image:
        assert (image.format, image.size) == (kind, (64, 48))
