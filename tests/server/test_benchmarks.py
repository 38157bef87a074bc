"""Every benchmark is hosted by the code that scores it offline."""

import json
import pickle

import httpx2
import pytest

import snellen
from snellen.api.registry import BUILT_IN, find_benchmark
from snellen.server.config import HeldOut
from snellen.server.scoring.task import ScoringTask, UploadedFile, _is_held_out, score
from snellen.server.scoring.worker import working
from tests.paths import CASES
from tests.server.hosting import codes, command, live


def host(open_lab, folder, name, **keys):
    options = "".join(
        f"{k} = {json.dumps(v, default=str)}\n" for k, v in keys.pop("options").items()
    )
    lines = "".join(
        f"{k} = {json.dumps(v, default=str)}\n" for k, v in keys.items() if v is not None
    )
    board = f'[[boards]]\nid = "b"\nbenchmark = "{name}"\n{lines}[boards.options]\n{options}'
    (folder / "site.toml").write_text(board)
    return open_lab(folder / "site.toml")


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_hosted_score_is_the_offline_score(name, open_lab, tmp_path, cli):
    (tmp_path / "demo").mkdir()
    demo = find_benchmark(name).demo(tmp_path / "demo", 0)
    files, options = demo.models["improved"], dict(demo.options)
    lab = host(
        open_lab, tmp_path, name, truth=demo.truth, public=demo.public, options=options, precision=9
    )
    token = lab.person("ada").token
    with live(lab.site) as url, working(lab.site, 1):
        data = demo.public or demo.truth
        sent = cli(
            "submit", url, "b", *files, "--token", token, "--data", data, "--public", "--json"
        )
    assert sent.status == 0, sent.err
    offline = snellen.score(name, demo.truth, list(files), **options)
    hosted, first = sent.json["metrics"], offline.rules.headline(offline.evidence)[0]
    assert hosted == pytest.approx({key: offline.metrics[key] for key in hosted}, abs=1e-9)
    assert sent.json["signature"] == offline.signature
    low, high = sent.json["intervals"][first]
    assert low < hosted[first] < high
    assert lab.board("b")["ranked_by"] == first
    for page in ("/", "/boards/b?filter=.", f"/submissions/{sent.json['id']}"):
        assert lab.visitor.get(page).status_code == 200


@pytest.mark.parametrize("name", ["cirr", "grit"])
def test_a_held_out_part_takes_whole_clusters(name, tmp_path):
    rules = find_benchmark(name)
    demo = rules.demo(tmp_path, 0)
    paths, options = list(demo.models["improved"]), dict(demo.options)
    files = [UploadedFile(path.name, data=path.read_bytes()) for path in paths]
    part = HeldOut(0.5, "a secret of some length")
    shown = score(ScoringTask(name, str(demo.truth), None, options, files, True, part)).aggregates
    evidence = snellen.score(name, demo.truth, paths, **options).evidence
    is_held, clusters = _is_held_out(evidence, part), evidence.samples["cluster"]
    assert (shown.samples, shown.held_out.samples) == ((~is_held).sum(), is_held.sum())
    assert set(clusters[is_held]).isdisjoint(clusters[~is_held])
    assert shown.headline[0] in shown.intervals.keys() & shown.held_out.intervals.keys()


@pytest.mark.parametrize("name", BUILT_IN)
def test_an_upload_is_never_unpickled(name, open_lab, tmp_path, monkeypatch):
    (tmp_path / "demo").mkdir()
    demo = find_benchmark(name).demo(tmp_path / "demo", 0)
    lab = host(open_lab, tmp_path, name, truth=demo.truth, options=dict(demo.options))
    pickles = [path for path in demo.models["improved"] if path.suffix == ".pkl"]
    content = pickles[0].read_bytes() if pickles else pickle.dumps([{"image_id": 1}])
    ada = lab.person("ada")
    assert ada.see(ada.enter("b", content))["state"] == "refused"


def test_cirrs_golden_cases_give_their_values_or_causes(open_lab, tmp_path, monkeypatch):
    monkeypatch.setattr("snellen.server.web.uploading.score_in_child", lambda t, *_: score(t))
    folder = CASES / "cirr"
    paths = {"truth": folder / "data", "public": folder / "data"}
    lab = host(
        open_lab, tmp_path, "cirr", retention=False, precision=3, options={"split": "val"}, **paths
    )
    cases = json.loads((folder / "expected.json").read_text())["submissions"]
    cases = [case for case in cases if case["split"] == "val" and "max_bytes" not in case]
    assert len(cases) > 20
    for case in cases:
        lab.clock.advance(hours=1)
        upload = {"file": ("upload.json", (folder / case["file"]).read_bytes())}
        response = lab.visitor.post(
            "/api/v1/boards/b/score", data={"email": "a@b.org"}, files=upload
        )
        if case["outcome"] == "accept":
            rounded = {name: round(value, 3) for name, value in case["hard"].items()}
            assert response.json()["scores"]["metrics"] == rounded, case["file"]
        else:
            assert (response.status_code, case["cause"] in codes(response)) == (422, True), case[
                "file"
            ]
            assert str(folder) not in response.text


def test_the_demo_serves_every_benchmark():
    with command("serve", "--demo", "--port", 0) as (process, line):
        lines = [process.stdout.readline() for _ in range(2)]
        headers = {"Authorization": f"Bearer {lines[1].split()[-1]}"}
        with httpx2.Client(base_url=line.split()[-1], headers=headers, timeout=60) as client:
            assert client.get("/health").json()["ok"]
            boards = client.get("/api/v1/boards").json()
            assert {board["benchmark"] for board in boards} >= set(BUILT_IN)
            for board in boards:
                assert "synthetic" in client.get(f"/boards/{board['id']}").text
                table = client.get(f"/api/v1/boards/{board['id']}/entries").json()
                assert not board["retention"] or [row["rank"] for row in table["rows"]] == [1, 2, 3]
            assert {one["state"] for one in client.get("/api/v1/submissions").json()} == {"scored"}
    assert process.returncode == 0


def test_columns_may_be_named_as_pages_show_them(open_lab, tmp_path):
    demo = find_benchmark("grit").demo(tmp_path, 0)
    keys = {"truth": demo.truth, "options": dict(demo.options), "columns": ["overall"]}
    lab = host(open_lab, tmp_path, "grit", **keys)
    lab.person("ada").enter("b", demo.models["improved"][0].read_bytes(), public="true")
    table = lab.board("b", sort="overall")
    assert (table["ranked_by"], table["rows"][0]["rank"]) == ("overall.mean", 1)


def test_the_form_gives_a_check_with_the_boards_options(open_lab, tmp_path):
    keys = {"truth": CASES / "cirr" / "data", "options": {"split": "test1"}, "retention": False}
    page = host(open_lab, tmp_path, "cirr", **keys).visitor.get("/boards/b").text
    assert "snellen check cirr DATA FILE --split test1</pre>" in page
