import pytest

from snellen.formats.ids import AMBIGUOUS, UNKNOWN, NameIndex, find_classes

FILES = [
    "day/1.jpg",
    "night/1.jpg",
    "000139.JPG",
    "x.rf.1f.jpg",
    "cafe\u0301.png",
    "scan.dcm",
    "",
    "7.jpg",
    "007.jpg",
]


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("C:\\data\\night\\1.png", 1),
        ("1.jpg", AMBIGUOUS),
        ("139", 2),
        ("val/139.jpeg", 2),
        ("x.rf.1f", 3),
        ("x.rf", UNKNOWN),
        ("CAF\u00c9", 4),
        ("scan", 5),
        ("", UNKNOWN),
        ("7", 7),
        ("007", 8),
        ("07", AMBIGUOUS),
    ],
)
def test_a_name_finds_the_closest_image(name, place):
    assert NameIndex(FILES).find(name) == place


def test_two_images_never_get_one_place():
    index = NameIndex(["day/1.jpg"])
    assert index.find_all(["night/1.jpg", "day/1.jpg"]).tolist() == [UNKNOWN, 0]
    assert index.find_all(["a/1.jpg", "b/1.jpg"]).tolist() == [AMBIGUOUS, AMBIGUOUS]
    assert index.find_all(["1", "1.jpg", "day/1.jpg"]).tolist() == [0, 0, 0]


def test_an_exact_class_name_comes_before_a_like_one():
    categories = {1: "potted plant", 2: "C", 3: "C++", 4: "airplane"}
    names = ["PottedPlant", "C++", "c", "aeroplane", "boat"]
    assert find_classes(names, categories) == [[1], [3], [2], [4], []]
