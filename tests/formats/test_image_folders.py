"""Finding the images that a data file names."""

import pytest

from snellen.core.errors import InputError
from snellen.formats.image_folders import ImageFolders
from tests.forms import zipped

FILES = ["top.jpg", "val/one.JPG", "val/a.b.png", "cartoon/1.png", "sketch/1.png", "notes.txt"]


@pytest.fixture
def root(tmp_path):
    for name in [*FILES, "../outside.jpg"]:
        (tmp_path / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "images" / name).touch()
    return tmp_path / "images"


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("top.jpg", "top.jpg"),
        ("./top.png", "top.jpg"),
        ("one", "val/one.JPG"),
        ("a.b", "val/a.b.png"),
        ("val\\one.JPG", "val/one.JPG"),
        ("images/val/one.JPG", "val/one.JPG"),
        ("sketch/1.png", "sketch/1.png"),
        ("/data/elsewhere/top.jpg", "top.jpg"),
        ("C:\\data\\top.jpg", "top.jpg"),
        ("https://example.org/val/top.jpg", "top.jpg"),
    ],
)
def test_a_name_finds_its_image(root, name, found):
    assert ImageFolders([root]).find(name) == root / found


@pytest.mark.parametrize("name", ["1.png", "tattoo/1.png", "train/one.JPG"])
def test_a_name_that_fits_several_or_another_folder_finds_none(root, name):
    assert ImageFolders([root]).find(name) is None


@pytest.mark.parametrize("name", ["", ".", "..", "notes.txt", "nul\0.jpg", "x" * 5000 + ".jpg"])
def test_what_is_not_an_image_is_not_found(root, name):
    assert ImageFolders([root]).find(name) is None


def test_no_name_leads_out_of_the_folder(root):
    outside = root.parent / "outside.jpg"
    for name in ["../outside.jpg", "val/../../outside.jpg", "..\\outside.jpg", str(outside)]:
        assert ImageFolders([root]).find(name) is None


def test_linked_folders_are_searched_once(root, tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "disk" / "far.jpg").touch()
    (root / "linked").symlink_to(tmp_path / "disk")
    (root / "val" / "loop").symlink_to(root)
    assert ImageFolders([root, root / "val"]).find("far") == tmp_path / "disk" / "far.jpg"


def test_a_name_in_two_folders_is_not_guessed(root):
    assert ImageFolders([root / "cartoon", root / "sketch"]).find("1.png") is None


def test_a_missing_folder_is_refused(root):
    with pytest.raises(InputError, match="is not a folder"):
        ImageFolders([root / "top.jpg"])


def test_a_bare_id_finds_its_padded_file_unless_one_is_spelt_so(root):
    (root / "000139.jpg").touch()
    assert ImageFolders([root]).find("139") == root / "000139.jpg"
    (root / "139.png").touch()
    assert ImageFolders([root]).find("139") == root / "139.png"


def test_a_zip_is_searched_as_a_folder_is(tmp_path):
    (tmp_path / "export.zip").write_bytes(zipped({"images/default/a.jpg": b"pixels"}))
    folders = ImageFolders([tmp_path / "export.zip"])
    with folders.reader() as fetch:
        assert fetch(folders.find("a.jpg")).data == b"pixels"
