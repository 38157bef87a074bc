"""Each layout of labels, on boxes that a reader can work out."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

import snellen
from snellen.core.source import Source
from snellen.metrics import rle
from tests.datasets.exports import (
    BOXES,
    CAT,
    DOG,
    YOLO,
    cvat_xml,
    labels,
    picture,
    voc_object,
    voc_xml,
    write,
)

VOC = {
    "a.xml": voc_xml(voc_object("cat", (40, 20, 60, 60)), voc_object("dog", (100, 50, 200, 100)))
}
CAT_BOX = '<box label="cat" xtl="40" ytl="20" xbr="60" ybr="60"/>'
EXPORTS = {
    "yolo": YOLO,
    "yolo in a folder": {f"set/v2/{name}": content for name, content in YOLO.items()},
    "roboflow": {
        "data.yaml": "train: ../train/images\nval: ../valid/images\nnc: 2\nnames: ['cat', 'dog']",
        "valid/images/a.jpg": picture(),
        "valid/labels/a.txt": "0 0.2 0.2 0.3 0.3 0.25 0.6\n" + DOG,  # a polygon, and a box
    },
    "a list, and a path of another machine": YOLO
    | {
        "data.yaml": "path: /content/set\nval: [val.txt]\nnames:\n  1: dog\n  0: cat\n",
        "val.txt": "C:\\work\\set\\images\\val\\a.jpg\n",
    },
    "letter case that Windows passes over": {
        "data.yaml": "val: Images\\val\nnames: [cat, dog]",
        "Images/val/a.JPG": picture(),
        "Labels/val/A.TXT": f"{CAT}\n{DOG}",
    },
    "cvat's ultralytics export": YOLO
    | {
        "data.yaml": "Train: Train.txt\nValidation: Validation.txt\nnames: [cat, dog]\npath: .",
        "Validation.txt": "data/images/val/a.jpg\n",
    },
    "a yaml that json.dump wrote": YOLO
    | {"data.yaml": json.dumps({"val": "images/val", "names": ["cat", "dog"]})},
    "ultralytics' datasets folder": {f"datasets/pets/{k}": v for k, v in YOLO.items() if "/" in k}
    | {"pets.yaml": "path: pets\n" + YOLO["data.yaml"]},
    "darknet": {
        "obj.names": "cat\ndog\n",
        "train.txt": "data/obj_train_data/a.jpg\n",
        "obj_train_data/a.png": picture(kind="PNG"),
        "obj_train_data/a.txt": f"{CAT}\r\n\r\n{DOG}".encode("utf-16"),
    },
    "labelimg": {"classes.txt": "cat\ndog", "a.jpg": picture(), "a.txt": f"{CAT}\n{DOG}"},
    "label studio": {
        "classes.txt": "cat\ndog",
        "notes.json": '{"categories": [{"id": 0, "name": "cat"}]}',
        "images/a.jpg": picture(),
        "labels/a.txt": f"{CAT}\n{DOG}",
    },
    "voc": VOC,
    "devkit": {
        "VOCdevkit/VOC2007/Annotations/a.xml": VOC["a.xml"],
        "VOCdevkit/VOC2007/Annotations/unlisted.xml": VOC["a.xml"],
        "VOCdevkit/VOC2007/ImageSets/Main/test.txt": "a\n",
        "VOCdevkit/VOC2007/ImageSets/Main/cat_test.txt": "a  1\n",
    },
    "cvat": {
        "annotations.xml": cvat_xml(
            CAT_BOX, '<polygon label="dog" points="100,50;200,70;150,100"/>'
        )
    },
}


def refusal(path, **options):
    with pytest.raises(snellen.InputError) as caught:
        labels(path, **options)
    return caught.value


@pytest.mark.parametrize("suffix", ["", ".zip"])
@pytest.mark.parametrize("layout", EXPORTS)
def test_every_layout_gives_the_same_labels(tmp_path, layout, suffix):
    dataset = labels(write(tmp_path / f"export{suffix}", EXPORTS[layout]))
    assert dataset.categories == {0: "cat", 1: "dog"}
    assert (dataset.image_ids[0], dataset.sizes[0].tolist()) == ("a", [100, 200])
    assert dataset.objects.box == pytest.approx(np.array(BOXES))
    assert dataset.objects.category.tolist() == [0, 1]
    assert dataset.objects.id.tolist() == ["a#1", "a#2"]
    assert dataset.notices == ()


@pytest.mark.parametrize(
    ("layout", "name"),
    [
        ("yolo", "data.yaml"),
        ("darknet", "obj.names"),
        ("voc", "a.xml"),
        ("cvat", "annotations.xml"),
    ],
)
def test_the_file_may_stand_for_its_folder(tmp_path, layout, name):
    assert len(labels(write(tmp_path, EXPORTS[layout]) / name).objects) == 2


def test_an_image_without_a_label_file_has_no_objects_and_the_images_can_be_found(tmp_path):
    dataset = labels(write(tmp_path, YOLO | {"labels/val/gone.txt": CAT}))
    assert (dataset.image_ids, dataset.objects.image.tolist()) == (["a", "b"], [0, 0])
    assert (dataset.image_root / dataset.file_names[1]).samefile(tmp_path / "images/val/b.jpg")
    assert [notice.code for notice in dataset.notices] == ["labels_without_image"]


@pytest.mark.parametrize(
    ("orientation", "size"), [(3, [100, 200]), (6, [200, 100]), (8, [200, 100])]
)
def test_sizes_are_turned_as_exif_says(tmp_path, orientation, size):
    files = YOLO | {"images/val/a.jpg": picture(orientation=orientation)}
    assert labels(write(tmp_path, files)).sizes[0].tolist() == size


@pytest.mark.parametrize(
    "how", [{}, {"progressive": True}, {"comment": b"\xff\xc0" * 900}, {"icc_profile": b"x" * 99}]
)
def test_every_kind_of_jpeg_gives_its_size(tmp_path, how):
    write(tmp_path, YOLO)
    Image.new("RGB", (300, 7)).save(tmp_path / "images/val/a.jpg", **how)
    assert labels(tmp_path).sizes[0].tolist() == [7, 300]


def test_only_the_last_images_of_a_path_becomes_labels(tmp_path):
    files = {
        name.replace("/val", "/v/images").replace("labels/v/images", "images/v/labels"): content
        for name, content in YOLO.items()
    }
    files["data.yaml"] = "val: images/v/images\nnames: [cat, dog]"
    assert len(labels(write(tmp_path, files)).objects) == 2


def test_images_without_ids_go_in_byte_order_of_name(tmp_path):
    files = {f"{stem}.xml": voc_xml() for stem in ("9", "10", "a", "B", "a-1")}
    dataset = labels(write(tmp_path, files))
    assert [dataset.image_ids[at] for at in dataset.images().order()] == [
        "10",
        "9",
        "B",
        "a-1",
        "a",
    ]


def test_images_of_one_stem_go_by_their_paths(tmp_path):
    files = YOLO | {"images/val/night/a.jpg": picture(), "labels/val/night/a.txt": DOG}
    dataset = labels(write(tmp_path, files))
    assert dataset.image_ids == ["a.jpg", "night/a.jpg", "b.jpg"]
    assert dataset.objects.image.tolist() == [0, 0, 1]


def test_a_split_is_chosen_in_each_layout(tmp_path):
    more = {
        "data.yaml": "val: images/val\ntest: images/t\nnc: 2",
        "images/t/c.jpg": picture(),
        "labels/t/c.txt": CAT,
    }
    yolo = write(tmp_path / "yolo", YOLO | more)
    assert (labels(yolo).image_ids, labels(yolo, split="test").image_ids) == (["a", "b"], ["c"])
    assert "has no split train" in str(refusal(yolo, split="train"))
    voc = write(tmp_path / "voc.zip", {"train/a.xml": VOC["a.xml"], "valid/b.xml": VOC["a.xml"]})
    assert labels(voc, split="val").image_ids == ["b"]
    assert "train, valid" in str(refusal(voc))
    files = {
        f"{split}/_annotations.coco.json": json.dumps(
            {"images": [{"id": split}], "annotations": []}
        )
        for split in ("train", "test")
    }
    assert labels(write(tmp_path / "coco.zip", files), split="test").image_ids == ["test"]
    assert refusal(write(tmp_path / "flat", VOC), split="test").code == "bad_option"


@pytest.mark.parametrize(
    "lists",
    [
        {},
        {"Train.txt": "data/train/a.jpg", "Validation.txt": "data/valid/b.jpg"},
        {"train.txt": "train/a.jpg", "test.txt": "valid/b.jpg", "obj.data": "valid = x/test.txt"},
    ],
    ids=["folders", "cvat's subsets", "obj.data"],
)
def test_darknets_training_images_are_not_scored_with_the_others(tmp_path, lists):
    files = {"obj.names": "cat\ndog", "train/a.txt": CAT, "valid/b.txt": DOG} | lists
    write(tmp_path, files | {"train/a.jpg": picture(), "valid/b.jpg": picture()})
    assert (labels(tmp_path).image_ids, labels(tmp_path).notices) == (["b"], ())
    assert labels(tmp_path, split="train").image_ids == ["a"]


def test_the_labels_of_an_image_called_test_are_no_list(tmp_path):
    write(tmp_path, {"classes.txt": "cat", "test.jpg": picture(), "test.txt": CAT})
    assert labels(tmp_path).objects.box.round(9).tolist() == BOXES[:1]


def test_an_image_does_not_take_the_labels_of_one_in_other_letter_case(tmp_path):
    dataset = labels(write(tmp_path / "set.zip", YOLO | {"images/val/A.jpg": picture()}))
    assert dataset.objects.id.tolist() == ["a#1", "a#2"]


@pytest.mark.parametrize(("names", "warned"), [(["Car", "car"], True), (["A", "a"], False)])
def test_two_spellings_of_a_voc_class_are_named(tmp_path, names, warned):
    write(tmp_path, {"a.xml": voc_xml(*(voc_object(name, (1, 1, 9, 9)) for name in names))})
    assert [one.code for one in labels(tmp_path).notices] == ["similar_classes"] * warned


def test_a_folder_with_two_data_sets_is_refused_with_their_names(tmp_path):
    error = refusal(write(tmp_path, YOLO | EXPORTS["cvat"]))
    assert (error.code, "annotations.xml, data.yaml" in str(error)) == ("ambiguous", True)


@pytest.mark.parametrize("layout", ["yolo", "darknet"])
def test_an_export_without_images_takes_their_sizes_from_another_folder(tmp_path, layout):
    bare = write(
        tmp_path / "bare.zip",
        {k: v for k, v in EXPORTS[layout].items() if k[-3:] not in ("jpg", "png")},
    )
    assert "--image-folder" in str(refusal(bare))
    images = write(tmp_path / "photos", {"2024/a.JPEG": picture(400, 100)})
    assert labels(bare, image_folder=images).objects.box[0] == pytest.approx([80, 20, 40, 40])


def test_yolo_polygons_and_keypoints(tmp_path):
    square = write(tmp_path / "seg", YOLO | {"labels/val/a.txt": "0 .1 .1 .2 .1 .2 .5 .1 .5"})
    assert labels(square, iou_type="segm").objects.area.tolist() == [20 * 40]
    pose = {
        "data.yaml": YOLO["data.yaml"] + "kpt_shape: [2, 2]",
        "labels/val/a.txt": f"{CAT} .25 .5 -1 -1",
    }
    dataset = labels(write(tmp_path / "pose", YOLO | pose), iou_type="keypoints")
    assert dataset.objects.keypoints[0, :, 2].tolist() == [2, 0]
    assert dataset.objects.keypoints[0, 0, :2].tolist() == [50, 50]
    assert labels(tmp_path / "pose").objects.box[0] == pytest.approx(BOXES[0])


def test_class_names_stay_text(tmp_path):
    files = YOLO | {"data.yaml": "val: images/val\nnames: [no, 007]"}
    assert labels(write(tmp_path, files)).categories == {0: "no", 1: "007"}


def test_voc_takes_an_objects_own_box_and_its_difficult_flag(tmp_path):
    part = voc_object("head", (1, 1, 2, 2)).replace("object>", "part>")
    xml = voc_xml(
        voc_object("cat", (40.5, 20, 60, 60), f"<difficult>1</difficult>{part}"), name="old.png"
    )
    dataset = labels(write(tmp_path, {"a.xml": xml}))
    assert dataset.objects.box.tolist() == [[40.5, 20, 19.5, 40]]
    assert (dataset.objects.difficult.tolist(), dataset.file_names) == ([True], ["a.png"])


@given(arrays(np.bool_, (3, 4)), st.sampled_from([(0, 0), (7, 5), (196, 97)]))
def test_a_cvat_mask_has_the_pixels_that_were_painted(painted, corner):
    flat = np.r_[False, painted.ravel()]
    runs = np.diff(np.r_[0, np.flatnonzero(flat[1:] != flat[:-1]), painted.size])
    left, top = corner
    text = ", ".join(map(str, runs))
    mask = f'<mask label="cat" rle="{text}" left="{left}" top="{top}" width="4" height="3"/>'
    objects = labels(cvat_xml(mask).encode(), iou_type="segm").objects
    expected = np.zeros((100, 200), np.bool_)
    expected[top : top + 3, left : left + 4] = painted
    assert (rle.to_array(objects.mask[0], 100, 200) == expected).all()
    assert not objects.crowd.any()


def test_cvat_shapes_that_cannot_be_scored_are_named():
    dataset = labels(
        cvat_xml(CAT_BOX, '<tag label="day"/>', '<points label="cat" points="1,1"/>').encode()
    )
    assert [notice.message[-21:] for notice in dataset.notices] == ["Left out: 1 <points>."]


def test_rotated_boxes_that_are_scored_upright_get_a_warning(tmp_path):
    diamond = write(tmp_path / "obb", YOLO | {"labels/val/a.txt": "0 .5 .2 .7 .5 .5 .8 .3 .5"})
    turn = (
        "<attributes><attribute><name>rotation</name><value>30.0</value></attribute></attributes>"
    )
    voc = write(tmp_path / "voc", {"a.xml": voc_xml(voc_object("cat", (1, 1, 9, 9), turn))})
    boxes = [
        {"image_id": 1, "category_id": 1, "bbox": BOXES[0], "attributes": {"rotation": r}}
        for r in (0, 30)
    ]
    for truth in (diamond, voc, {"images": [{"id": 1}], "annotations": boxes}):
        (notice,) = labels(truth).notices
        assert (notice.code, "1 rotated box." in notice.message) == ("rotated_boxes", True)


def xml_of(layout, name):
    if layout == "voc":
        return voc_xml(voc_object(name, (40, 20, 60, 60)))
    return cvat_xml(CAT_BOX).replace("cat", name)


@pytest.mark.parametrize("form", ["export", "export.zip"])
@pytest.mark.parametrize("layout", ["voc", "cvat"])
@pytest.mark.parametrize(
    ("declared", "written", "name"),
    [
        ("ISO-8859-1", "latin-1", "bébé"),
        ("windows-1252", "cp1252", "cœur"),
        ("GBK", "gbk", "狗"),
        ("GB2312", "gbk", "猫"),  # these two bytes are also UTF-8, for è
        ("Shift_JIS", "shift_jis", "表"),
        ("ISO-8859-1", "utf-8", "bébé"),  # a converter left the declaration as it was
        ("GBK", "utf-8", "汽车"),
        ("UTF-16", "utf-16", "bébé"),
        ("utf-16", "utf-8", "bébés"),
        ("ANSI", "utf-8", "bébé"),
    ],
)
def test_xml_is_read_in_the_encoding_that_it_declares(
    tmp_path, form, layout, declared, written, name
):
    text = f'<?xml version="1.0" encoding="{declared}"?>\r\n{xml_of(layout, name)}'
    dataset = labels(write(tmp_path / form, {"a.xml": text.encode(written)}))
    assert (dataset.categories[0], dataset.objects.box.tolist()) == (name, BOXES[:1])


@pytest.mark.parametrize(("encoding", "folder"), [("gbk", "数据集"), ("cp1252", "Données")])
def test_a_windows_folder_in_a_voc_file_needs_no_declaration(tmp_path, encoding, folder):
    text = xml_of("voc", "cat").replace("<size>", f"<path>D:\\{folder}\\a.jpg</path><size>")
    dataset = labels(write(tmp_path, {"a.xml": text.encode(encoding)}))
    assert (dataset.categories, dataset.objects.box.tolist()) == ({0: "cat"}, BOXES[:1])


@pytest.mark.parametrize(("layout", "line"), [("voc", 3), ("cvat", 1)])
@pytest.mark.parametrize("declared", ["", "UTF-8", "ANSI", "hex"])
def test_the_encoding_of_a_class_name_is_never_guessed(tmp_path, layout, line, declared):
    text = f'<?xml version="1.0" encoding="{declared}"?>' * bool(declared) + xml_of(layout, "狗")
    with pytest.raises(snellen.InputError) as caught:
        labels(write(tmp_path, {"a.xml": text.encode("gbk")}))
    assert caught.value.code == "bad_encoding"
    assert f"line {line}" in str(caught.value)
    assert 'encoding="GBK"' in str(caught.value)


ENTITY = '<!DOCTYPE a [<!ENTITY x SYSTEM "a.txt">]>'
BAD = [
    ({"labels/val/a.txt": f"{CAT}\n\n0 .5 .5 .1"}, "bad_record", "labels/val/a.txt, line 3"),
    ({"labels/val/a.txt": "0 0,5 0,5 0,1 0,1"}, "bad_record", ". for decimals"),
    ({"labels/val/a.txt": f"{CAT}\n0 .5 nan .1 .1"}, "bad_record", "line 2"),
    ({"labels/val/a.txt": f"{CAT} 0.9"}, "bad_record", "no score"),
    ({"labels/val/b.txt": "\n2 .5 .5 .1 .1"}, "bad_category", "b.txt, line 2: has class 2"),
    ({"labels/val/a.txt": "0 50 40 20 40"}, "bad_box", "not fractions"),
    ({"images/val/a.jpg": "text"}, "bad_image", "a.jpg"),
    ({"images/val/a.png": picture()}, "duplicate_image", "several images"),
    ({"data.yaml": "val: nowhere\nnames: [a]"}, "missing_file", "line 1: val is nowhere"),
    ({"data.yaml": "train: images/val\nnc: 2"}, "ambiguous", "--split: train"),
    ({"data.yaml": "val: images/val\nnc: 3\nnames: [a, b]"}, "bad_yaml", "line 2: nc is 3"),
    ({"data.yaml": "val: images/val\nnames:\n\t- a"}, "bad_yaml", "line 3"),
    ({"data.yaml": "val: a\nnc: 2\nval: images/val"}, "duplicate_key", "line 3"),
    (
        {"data.yaml": "val: images/val\nnames: !!python/object/apply:list [[a]]"},
        "bad_yaml",
        "never run",
    ),
    ({"a.xml": voc_xml(voc_object("cat", (1, 1, "x", 9)))}, "bad_box", "a.xml, line 3"),
    ({"a.xml": VOC["a.xml"].replace("</object>\n<object>", "")}, "bad_box", "has 2 <bndbox>"),
    ({"data.yaml": "val: images/val\nnames: {1: a, 2: b}"}, "bad_category", "run from 1 to 2"),
    ({"a.xml": voc_xml("<object><name>a</name><robndbox/></object>")}, "rotated_boxes", "line 3"),
    ({"a.xml": voc_xml(voc_object("R&D", (1, 1, 9, 9)))}, "bad_xml", "a.xml, line 3"),
    ({"a.xml": b'<?xml version="1.0"?>\n<annotation>\xe9'}, "bad_encoding", "a.xml, line 2"),
    ({f"{n}.xml": "<annotation>&" for n in range(50)}, "bad_xml", "and 49 more like it"),
    ({"val/labels/a.txt": CAT, "val/images/a.jpg": picture()}, "missing_file", "classes.txt"),
    ({"a.xml": ENTITY + voc_xml(voc_object("&x;", (1, 1, 9, 9)))}, "bad_xml", "never expanded"),
    (
        EXPORTS["devkit"] | {"VOCdevkit/VOC2007/ImageSets/Main/test.txt": "a\nb"},
        "missing_file",
        "line 2",
    ),
    (
        EXPORTS["devkit"] | {"VOCdevkit/VOC2007/ImageSets/Main/val.txt": "a"},
        "ambiguous",
        "test, val",
    ),
    (
        {"c.xml": cvat_xml(CAT_BOX, CAT_BOX.replace("/>", ' rotation="15"/>'))},
        "rotated_boxes",
        "line 4",
    ),
    ({"c.xml": cvat_xml(after='<track id="0"/>')}, "video_tracks", "CVAT for images"),
    ({"c.xml": ENTITY + cvat_xml()}, "bad_xml", "never expanded"),
    (
        {"c.xml": cvat_xml('<mask label="a" rle="1, 2" left="0" top="0" width="2" height="2"/>')},
        "bad_mask",
        "line 3",
    ),
    (
        {"t.json": '{"images": [{"id": 1}], "annotations": [], "annotations": []}'},
        "duplicate_key",
        "annotations",
    ),
]


@pytest.mark.parametrize(("files", "code", "part"), BAD, ids=[case[1] for case in BAD])
def test_bad_labels_are_refused_with_their_place(tmp_path, files, code, part):
    is_yolo = next(iter(files)).startswith(("labels", "images", "data"))
    error = refusal(write(tmp_path, YOLO | files if is_yolo else files))
    assert (error.code, part in str(error)) == (code, True), str(error)


def test_the_download_key_is_never_run(tmp_path):
    code = f"download: |\n  open({str(tmp_path / 'ran')!r}, 'w')\n"
    assert refusal(write(tmp_path, {"data.yaml": YOLO["data.yaml"] + code})).code == "missing_file"
    assert not (tmp_path / "ran").exists()


def test_nothing_outside_an_archive_or_beside_an_upload_is_read(tmp_path):
    write(tmp_path, YOLO)
    outside = f"path: {tmp_path}\nval: images/val\nnames: [cat, dog]"
    assert len(labels(write(tmp_path / "own", {"data.yaml": outside})).objects) == 2
    assert (
        refusal(write(tmp_path / "sent.zip", {"data.yaml": outside, "x": ""})).code
        == "missing_file"
    )
    upload = Source("data.yaml", path=tmp_path / "data.yaml", upload=True)
    assert refusal(upload).code == "missing_file"


def test_lvis_names_its_images_by_url():
    image = {
        "id": 9,
        "coco_url": "http://images.example/val2017/000009.jpg",
        "neg_category_ids": [4],
    }
    dataset = labels(
        {"images": [image], "annotations": [], "categories": [{"id": 4, "frequency": "r"}]}
    )
    assert dataset.file_names == ["000009.jpg"]
    assert (dataset.federation.negative.tolist(), dataset.federation.frequency) == (
        [[0, 4]],
        {4: "r"},
    )


@pytest.mark.parametrize("layout", ["roboflow", "darknet", "devkit", "cvat"])
def test_no_file_that_is_read_is_replaced_by_an_output(cli, tmp_path, layout):
    truth = write(tmp_path / "set", EXPORTS[layout])
    run = write(tmp_path / "run", {"a.txt": f"{CAT} 0.9", "classes.txt": "cat\ndog"})
    for victim in tmp_path.rglob("*.*"):
        if victim.stem != "unlisted" and victim.stem[:4] != "cat_":  # these two are not read
            before = victim.read_bytes()
            for command, flag in (("score", "--samples"), ("diagnose", "--suspects")):
                outcome = cli(command, "coco", truth, run, flag, victim, "--json")
                assert (outcome.codes, victim.read_bytes()) == (["output_is_input"], before), victim


def test_voc_objects_count_inside_a_wrapper(tmp_path):
    xml = voc_xml("<objects>", voc_object("cat", (40, 20, 60, 60)), "</objects>")
    assert labels(write(tmp_path, {"a.xml": xml})).objects.box.tolist() == BOXES[:1]


def test_labels_that_lie_beside_their_image_and_not_with_the_others_are_named(tmp_path):
    files = YOLO | {"images/val/a.txt": CAT, "images/val/b.txt": CAT}
    (notice,) = labels(write(tmp_path, files)).notices
    assert (notice.code, "images/val/b.txt" in notice.message) == ("labels_misplaced", True)
    assert "a.txt" not in notice.message
    assert labels(write(tmp_path, {"images/val/b.txt": "A cat on a mat."})).notices == ()


def test_a_folder_of_a_split_whose_labels_are_misnamed_is_named(tmp_path):
    files = YOLO | {"images/night/c.jpg": YOLO["images/val/a.jpg"], "labels/nite/c.txt": CAT}
    files["data.yaml"] = "val: [images/val, images/night]\nnames: [cat, dog]"
    (notice,) = labels(write(tmp_path, files)).notices
    assert (notice.code, "images/night " in notice.message) == ("labels_not_found", True)
    (tmp_path / "labels/night").mkdir()
    assert labels(tmp_path).notices == ()
