import pytest
from PIL import Image, ImageFont

from snellen.render.pictures import side_by_side


def test_captions_tell_accented_letters_apart():
    try:
        ImageFont.truetype("DejaVuSans.ttf")
    except OSError:
        pytest.skip("the DejaVu fonts are not installed")
    sheets = [side_by_side([(Image.new("RGB", (9, 9)), word)]) for word in ("café", "cafè")]
    assert sheets[0].tobytes() != sheets[1].tobytes()
