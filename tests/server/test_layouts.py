"""A board may keep its labels, and take its predictions, in any detection layout."""

import pytest

from snellen.server.scoring.worker import working
from tests.datasets.exports import CAT, DOG, YOLO, cvat_xml, picture, voc_object, voc_xml, write
from tests.server.hosting import live
from tests.server.test_benchmarks import host


@pytest.mark.parametrize("truth", ["set/data.yaml", "set.zip"])
def test_a_folder_of_text_files_is_scored_against_hidden_yolo_labels(
    open_lab, tmp_path, cli, truth
):
    stems = [f"street{number}" for number in range(40)]
    images = {f"images/val/{stem}.jpg": picture() for stem in stems} | {
        "data.yaml": YOLO["data.yaml"]
    }
    hidden = {f"labels/val/{stem}.txt": f"{CAT}\n{DOG}" for stem in stems}
    write(tmp_path / truth.partition("/")[0], images | hidden)
    public = write(tmp_path / "public", images) / "data.yaml"
    lab = host(open_lab, tmp_path, "coco", truth=tmp_path / truth, public=public, options={})
    token = lab.person("ada").token
    good = write(tmp_path / "good", {f"{stem}.txt": f"{CAT} 0.9" for stem in stems})
    bad = write(tmp_path / "bad", {"street0.txt": f"{CAT} 0.9", "street1.txt": "0 .5 .5"})
    with live(lab.site) as url, working(lab.site, 1):
        refused = cli("submit", url, "b", bad, "--token", token, "--json")
        scored = cli("submit", url, "b", good, "--token", token, "--json")
    assert "street1.txt, line 1" in refused.json["errors"][0]["message"]
    assert scored.json["metrics"]["AP"] == 0.5  # the cat is found, and the dog is not


CSV = b"image,class,score,xmin,ymin,xmax,ymax\na.jpg,0,0.9,40,20,60,60\n"
BOX = '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'
OBJECTS = [("cat", (40, 20, 60, 60)), ("dog", (100, 50, 200, 100))]
DARKNET = {"obj.names": "cat\ndog\n", "a.jpg": picture(), "a.txt": f"{CAT}\n{DOG}"}
VOC = {"Annotations/a.xml": voc_xml(*(voc_object(*one) for one in OBJECTS))}
CVAT = {"all.xml": cvat_xml(*(BOX.format(name, *box) for name, box in OBJECTS))}


@pytest.mark.parametrize(
    ("benchmark", "files", "truth", "labels", "cat"),
    [
        ("coco", YOLO, "data.yaml", "labels/val/a.txt", "0.25"),
        ("coco", DARKNET, "obj.names", "a.txt", "0.25"),
        ("voc", VOC, ".", "Annotations/a.xml", "60"),
        ("voc", CVAT, "all.xml", "all.xml", "60"),
    ],
    ids=["yolo", "darknet", "voc", "cvat"],
)
def test_a_corrected_box_makes_scores_stale_in_every_layout(
    open_lab, tmp_path, cli, no_children, benchmark, files, truth, labels, cat
):
    """The labels are in other files than the data.yaml or the list of names that is the truth."""
    root = write(tmp_path / "set", files)
    lab = host(open_lab, tmp_path, benchmark, truth=root / truth, min_group_size=1, options={})
    ada = lab.person("ada")
    old = ada.enter("b", CSV, name="old", public="true")
    ranked_by = lab.board("b")["ranked_by"]
    assert ada.see(old)["scores"]["metrics"][ranked_by] == 0.5  # the cat is found, and no dog
    moved = {"0.25": "0.5", "60": "99"}[cat]
    (root / labels).write_text((root / labels).read_text().replace(cat, moved))
    ada.enter("b", CSV, name="new", public="true")
    assert lab.ranks("b") == [(1, "new"), (None, "old")]
    assert cli("admin", "rescore", lab.config).status == 0
    assert ada.see(old)["scores"]["metrics"][ranked_by] == 0
    assert lab.ranks("b") == [(1, "old"), (2, "new")]
