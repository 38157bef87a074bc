"""A board may keep its labels, and take its predictions, in any detection layout."""

import pytest

from snellen.server.scoring.worker import working
from tests.datasets.exports import CAT, DOG, YOLO, picture, write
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
