import io

import pytest
from PIL import Image

from snellen.formats.images import open_image
from tests.formats.refusals import refused
from tests.forms import source


def picture(kind, **settings):
    stream = io.BytesIO()
    Image.radial_gradient("L").resize((40, 30)).save(stream, kind, **settings)
    return stream.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "WEBP", "GIF", "TIFF", "PPM"])
def test_the_content_decides_the_format(kind):
    image = open_image(source(picture(kind), "photo.jpg"))
    assert (image.format, image.size) == (kind, (40, 30))


def test_the_orientation_tag_is_not_applied():
    exif = Image.Exif()
    exif[0x0112] = 6  # turned by a quarter
    assert open_image(source(picture("JPEG", exif=exif))).size == (40, 30)


def test_the_limit_on_pixels_is_exact():
    assert open_image(source(picture("PNG")), max_pixels=1200).width == 40
    assert "more than 1,199 pixels" in refused(open_image, source(picture("PNG")), max_pixels=1199)


def test_a_cut_image_has_a_size_but_is_not_decoded():
    cut = source(picture("PNG")[:-100])
    assert open_image(cut, load=False).size == (40, 30)
    assert "damaged image" in refused(open_image, cut)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"\xff\xd8\xff\xe0", "damaged image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n", "not an image"),  # needs a program
        (b"\0\0\0\x18ftypheic", "HEIC"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
    ],
)
def test_a_refusal_names_its_cause(data, cause):
    assert cause in refused(open_image, source(data))
