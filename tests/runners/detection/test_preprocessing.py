import hashlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from snellen.runners.backends.base import Tensor
from snellen.runners.detection.images import load_image
from snellen.runners.detection.preprocess import Preprocessing, prepare
from snellen.runners.detection.resize import resize
from tests.runners.detection.models import write_image, write_ssd

TYPES = ("uint8", "int8", "float32")


def tensor_for(image, width, height, dtype, **how):
    spec = Tensor(0, "image", (1, height, width, 3), np.dtype(dtype))
    return prepare(image, (width, height), spec, Preprocessing(**how))[0]


def row_of(*greys):
    return Image.fromarray(np.array([greys], np.uint8)).convert("RGB")


def sha256(array):
    return hashlib.sha256(array.tobytes()).hexdigest()


def test_original_resize_has_no_half_pixel_offset():
    assert resize(row_of(0, 100), (4, 1), "original")[0, :, 0].tolist() == [0, 50, 100, 100]
    assert resize(row_of(0, 100), (4, 1), "half-pixel")[0, :, 0].tolist() == [0, 25, 75, 100]


def test_only_pillows_methods_antialias():
    stripes = row_of(0, 200, 0, 200)
    assert resize(stripes, (2, 1), "original")[0, :, 0].tolist() == [0, 0]
    assert resize(stripes, (2, 1), "area")[0, :, 0].tolist() == [100, 100]


def test_integers_truncate_toward_zero():
    image = row_of(100, 101)  # the second output pixel is 100.5
    assert tensor_for(image, 4, 1, "uint8")[0, 0, 1, 0] == 100
    assert tensor_for(image, 4, 1, "int8")[0, 0, 1, 0] == -27  # not 100 - 128


@given(st.lists(st.integers(1, 9), min_size=4, max_size=4), st.integers(0, 2**32))
def test_resize_equals_the_formula_in_float32(sides, seed):
    h, w, height, width = sides
    pixels = np.random.default_rng(seed).integers(256, size=(h, w, 3), dtype=np.uint8)
    resized, p = resize(Image.fromarray(pixels), (width, height), "original"), np.float32(pixels)
    for y, x in np.ndindex(height, width):
        sy, sx = np.float32([y, x]) * (np.float32([h, w]) / np.float32([height, width]))
        y0, x0, dy, dx = int(sy), int(sx), sy % 1, sx % 1
        y1, x1 = min(y0 + (dy > 0), h - 1), min(x0 + (dx > 0), w - 1)
        left = p[y0, x0] * (1 - dy) * (1 - dx) + p[y1, x0] * dy * (1 - dx)
        expected = left + p[y0, x1] * (1 - dy) * dx + p[y1, x1] * dy * dx
        assert resized[y, x].tolist() == expected.tolist()


def test_letterbox_centres_the_image_on_grey():
    image = Image.new("RGB", (8, 4), (9, 9, 9))
    column = tensor_for(image, 4, 4, "uint8", letterbox=True, resize="bilinear")[0, :, 0, 0]
    assert column.tolist() == [114, 9, 9, 114]


@pytest.mark.parametrize(
    ("model", "options", "seen"),
    [
        ({"dtype": "uint8"}, [], 200),
        ({"dtype": "int8"}, [], 72),
        ({"dtype": "float32"}, [], 72.5 / 127.5),
        ({"dtype": "float32", "shape": (1, 3, 16, 8)}, [], 72.5 / 127.5),
        ({"dtype": "float32"}, ["--std", 255], 200 / 255),
        ({"dtype": "float32"}, ["--mean", "190,0,0", "--std", "5,1,1"], 2),
        ({"dtype": "float32", "shape": (1, 3, 16, 8)}, ["--mean", "190,0,0"], 10),
        ({"dtype": "uint8"}, ["--bgr"], 50),
        ({"dtype": "int8", "quantisation": (0.25, -28)}, [], 25),  # parameters are ignored
        ({"dtype": "int8", "quantisation": (0.25, -28)}, ["--std", 100], 2),
        ({"dtype": "int8", "quantisation": (0.25, -28)}, ["--std", 1], 38.75),  # saturates
        ({"shape": (1, 1, 1, 3), "open_size": True}, ["--input-size", "20x10"], 200),
    ],
)
def test_what_a_real_model_sees_of_a_red_of_200(scene, model, options, seen):
    write_ssd(scene.model, gain=1, **model)
    (_, _, score), _ = scene.detect("--resize", "nearest", *options)
    assert score - 0.75 == pytest.approx(seen, rel=1e-4)


def test_exif_orientation_is_not_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (8, 4)).save(tmp_path / "turned.jpg", exif=exif)
    assert load_image(tmp_path / "turned.jpg", (1, 1)).size == (8, 4)


@pytest.mark.parametrize(
    ("mode", "value"), [("L", 77), ("RGBA", (77, 77, 77, 9)), ("I;16", 77 << 8)]
)
def test_every_kind_of_png_becomes_rgb(tmp_path, mode, value):
    Image.new(mode, (2, 2), value).save(tmp_path / "one.png")
    assert load_image(tmp_path / "one.png", (1, 1)).getpixel((0, 0)) == (77, 77, 77)


def test_raw_images_are_of_the_models_size(scene):
    write_ssd(scene.model, gain=1)
    write_image(scene.images / "001.png").unlink()
    (scene.images / "1.RGB8").write_bytes(bytes([7, 0, 0]) * 32 * 32)
    (scene.images / "9.rgb8").write_bytes(bytes(5))
    assert scene.detect()[0] == (1, [0, 0, 16, 16], pytest.approx(7.75))
    assert "9.rgb8: is not 3,072 bytes long" in scene.run().err


def test_tensors_equal_the_originals_bit_for_bit(data):
    golden = json.loads((data / "coco/expected/preprocessing.json").read_text())

    def load(name):
        return load_image(data / "coco/val2017_50/images" / name, (300, 300))

    assert len(golden["sha256"]) == 50
    for name, hashes in golden["sha256"].items():
        image = load(name)
        ours = {kind: sha256(tensor_for(image, 300, 300, kind)) for kind in TYPES}
        assert ours | {"decoded_rgb": sha256(np.asarray(image))} == hashes, name
    small, large = golden["small"], golden["upscale"]
    for kind in TYPES:
        tensor = tensor_for(load(small["image"]), small["width"], small["height"], kind)
        assert tensor.ravel().tolist() == np.array(small[kind], kind).tolist()
    enlarged = tensor_for(load(large["image"]), large["width"], large["height"], "uint8")
    assert sha256(enlarged) == large["uint8_sha256"]
