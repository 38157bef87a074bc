"""Every benchmark is hosted by the code that scores it offline."""

import io
import json
import pickle
from pathlib import Path
from zipfile import ZipFile

import httpx2
import numpy as np
import pytest
from msgspec.structs import replace

import snellen
from snellen.api.registry import BUILT_IN, find_benchmark
from snellen.clients.uploads import prepare_upload
from snellen.core.source import Source
from snellen.server.config import HeldOut
from snellen.server.scoring.aggregating import is_held_out
from snellen.server.scoring.task import ScoringTask, UploadedFile, score
from snellen.server.scoring.worker import working
from tests.benchmarks.benchlmm.files import write_style
from tests.benchmarks.hoi.cases import loaded, path_of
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


def test_a_matlab_cache_on_a_upt_board_gives_upts_own_numbers(open_lab, tmp_path, cli, data):
    truth = data / "hoi/hicodet_instances_test2015.json.gz"
    options, cache = {"protocol": "upt", "zero_shot": "uv"}, path_of("hico-upt", "matlab.zip")
    lab = host(open_lab, tmp_path, "hicodet", truth=truth, options=options, retention=False)
    with live(lab.site) as url:
        sent = cli("submit", url, "b", cache, "--email", "a@example.org", "--json")
    expected = loaded("hico-upt", "expected.json")
    for name, value in {"map": expected["map"], **expected["zero_shot"]["uv"]}.items():
        assert sent.json["metrics"][name] == round(value, 4)


@pytest.mark.parametrize("name", ["cirr", "grit"])
def test_a_held_out_part_takes_whole_clusters(name, tmp_path):
    rules = find_benchmark(name)
    demo = rules.demo(tmp_path, 0)
    paths, options = list(demo.models["improved"]), dict(demo.options)
    files = [UploadedFile(path.name, data=path.read_bytes()) for path in paths]
    part = HeldOut(0.5, "a secret of some length")
    shown = score(ScoringTask(name, str(demo.truth), None, options, files, True, part)).aggregates
    evidence = snellen.score(name, demo.truth, paths, **options).evidence
    is_held, clusters = is_held_out(evidence, part), evidence.samples["cluster"]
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


def hosted_task(name, folder, model="improved", **more):
    """Describe the scoring of a benchmark's demo files, as an upload."""
    rules = find_benchmark(name)
    demo = rules.demo(folder, 0)
    sources = [Source.of(path, "predictions") for path in demo.models[model]]
    files = prepare_upload(rules, sources, rules.options.parse(demo.options), 20)
    uploads = [UploadedFile(key, data=data) for key, data in files.items()]
    public = str(demo.public or demo.truth)
    return ScoringTask(name, str(demo.truth), public, dict(demo.options), uploads, False, **more)


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_benchmark_knows_its_coverage_and_pairs_two_uploads(name, tmp_path):
    task = hosted_task(name, tmp_path, min_coverage=0.8)
    outcome = score(task)
    assert outcome.state == "scored", outcome
    assert score(replace(task, min_coverage=1.01)).errors[0].code == "low_coverage"
    twin = replace(task, rival=(task.files, outcome.aggregates.headline[0]))
    assert score(twin).alike is True


def test_one_answer_does_not_confirm_a_benchlmm_label(tmp_path):
    task = hosted_task("benchlmm", tmp_path, min_coverage=0.5)
    questions = sorted(Path(task.truth).glob("Benchmark_*.jsonl"))[0]
    rows = [json.loads(line) for line in questions.read_text().splitlines()]
    guesses = [{"question_id": row["question_id"], "model_output": ""} for row in rows]
    guesses[0]["model_output"] = rows[0]["answer"]
    for sent in (guesses[:1], guesses):
        content = "\n".join(map(json.dumps, sent)).encode()
        probe = replace(task, files=[UploadedFile(questions.name, data=content)])
        assert [error.code for error in score(probe).errors] == ["low_coverage"]


def test_detections_on_a_withdrawn_image_are_passed_over(open_lab, tmp_path, cli, no_children):
    demo = find_benchmark("coco").demo(tmp_path, 0)
    lab = host(open_lab, tmp_path, "coco", truth=demo.truth, options={}, precision=9)
    ada, results = lab.person("ada"), demo.models["improved"][0].read_bytes()
    old, truth = ada.enter("b", results, public="true"), json.loads(demo.truth.read_text())
    found = json.loads(results)
    gone = found[0]["image_id"]
    truth["images"] = [one for one in truth["images"] if one["id"] != gone]
    truth["annotations"] = [one for one in truth["annotations"] if one["image_id"] != gone]
    demo.truth.write_text(json.dumps(truth))
    assert cli("admin", "rescore", lab.config).status == 0
    expected = snellen.score("coco", truth, [one for one in found if one["image_id"] != gone])
    for entry in (old, ada.enter("b", results)):
        assert ada.see(entry)["scores"]["metrics"]["AP"] == round(expected.metrics["AP"], 9)
    stranger = json.dumps([*found, found[0] | {"image_id": 10**6}]).encode()
    assert ada.see(ada.enter("b", stranger))["owner"]["errors"][0]["code"] == "unknown_image"


@pytest.mark.parametrize(
    ("name", "add_one"),
    [
        ("lvis", lambda sent: sent.append(sent[0] | {"image_id": 9999})),
        ("hicodet", lambda sent: sent["images"].append(sent["images"][0] | {"filename": "9999"})),
        ("vcoco", lambda sent: (rows := sent["detections"]).append(rows[0] | {"image_id": 9999})),
        ("circo", lambda sent: sent.update({"9999": sent["0"]})),
    ],
)
def test_a_withdrawn_sample_changes_no_score(name, add_one, tmp_path):
    task = hosted_task(name, tmp_path)
    add_one(sent := json.loads(task.files[0].data))
    older = replace(task, files=[UploadedFile("a.json", data=json.dumps(sent).encode())])
    again = score(replace(older, accepted_before=True))
    assert (again.withdrawn, again.warnings) == (["9999"], [])
    assert again.aggregates.metrics == score(task).aggregates.metrics


def test_an_answer_to_a_withdrawn_benchlmm_question_is_passed_over(tmp_path):
    task = hosted_task("benchlmm", tmp_path)
    questions = sorted(Path(task.truth).glob("Benchmark_*.jsonl"))[0]
    questions.write_text(questions.read_text().partition("\n")[2])
    again = score(replace(task, accepted_before=True))
    assert (len(again.withdrawn), again.warnings, again.aggregates.samples) == (1, [], 359)


def test_a_withdrawn_fashioniq_query_is_passed_over(tmp_path):
    task = replace(hosted_task("fashioniq", tmp_path), public=None)
    (captions,) = Path(task.truth).rglob("cap.dress.val.json")
    captions.write_text(json.dumps(json.loads(captions.read_text())[1:]))
    again = score(replace(task, accepted_before=True))
    assert (again.errors, len(again.withdrawn)) == ((), 1)
    assert again.aggregates.samples == 159


def test_fashioniq_embeddings_are_never_scored_one_query_out_of_step(tmp_path):
    """They are joined by place alone, so nothing shows which query was withdrawn."""
    task = replace(hosted_task("fashioniq", tmp_path), public=None, accepted_before=True)
    captions, images = (
        next(Path(task.truth).rglob(f"{kind}.dress.val.json")) for kind in ("cap", "split")
    )
    queries, names = json.loads(captions.read_text()), json.loads(images.read_text())
    gallery, packed = np.eye(len(names)), io.BytesIO()
    query = gallery[[names.index(one["target"]) for one in queries]]
    np.savez(packed, pair_ids=range(len(queries)), query=query, image_names=names, gallery=gallery)
    task = replace(task, files=[UploadedFile("dress.npz", data=packed.getvalue())])
    assert score(task).aggregates.metrics["dress.recall@10"] == 100
    captions.write_text(json.dumps(queries[1:]))
    assert [error.code for error in score(task).errors] == ["wrong_query"]


def test_a_withdrawn_query_or_image_is_passed_over_in_a_ranking(tmp_path):
    task = hosted_task("cirr", tmp_path)
    (file,) = [one for one in task.files if json.loads(one.data)["metric"] == "recall"]
    lists = json.loads(file.data)
    older = {k: ["gone", *v[:-1]] if isinstance(v, list) else v for k, v in lists.items()}
    older["999999"] = older[next(key for key in older if key.isdecimal())]
    task = replace(task, files=[file])
    sent = replace(task, files=[UploadedFile("a.json", data=json.dumps(older).encode())])
    assert {error.code for error in score(sent).errors} == {"unknown_pair", "unknown_image"}
    again = score(replace(sent, accepted_before=True))
    assert again.withdrawn == ["999999", "gone"]
    assert again.aggregates.metrics["recall@1"] == score(task).aggregates.metrics["recall@1"] > 0


def test_a_withdrawn_grit_sample_is_passed_over_and_a_missing_task_is_asked_about(tmp_path):
    task = hosted_task("grit", tmp_path, strict=True, accepted_before=True, min_coverage=0.01)

    def repacked(change):
        packed = io.BytesIO()
        with ZipFile(io.BytesIO(task.files[0].data)) as old, ZipFile(packed, "w") as new:
            for name in old.namelist():
                content = change(old.read(name)) if name.endswith("vqa.json") else old.read(name)
                if content:
                    new.writestr(name, content)
        return score(
            replace(task, files=[UploadedFile(task.files[0].name, data=packed.getvalue())])
        )

    more = repacked(lambda text: json.dumps([*json.loads(text), {"example_id": "gone"}]))
    assert (more.state, more.withdrawn) == ("scored", ["gone"])
    less = repacked(lambda text: None)
    assert (less.state, [one.code for one in less.warnings]) == ("held", ["missing_tasks"])


def test_slips_in_a_detection_file_are_asked_about_without_naming_a_flag(tmp_path):
    task = hosted_task("coco", tmp_path, strict=True)
    assert score(task).state == "scored"
    found = json.loads(task.files[0].data)
    slips = {
        "no_detections": [],
        "unknown_category": [one | {"category_id": 999} for one in found],
        "likely_misread": [
            one | {"bbox": [x, y, x + w, y + h]} for one in found for x, y, w, h in [one["bbox"]]
        ],
    }
    for code, content in slips.items():
        files = [UploadedFile("a.json", data=json.dumps(content).encode())]
        outcome = score(replace(task, files=files))
        assert (outcome.state, code in [one.code for one in outcome.warnings]) == ("held", True)
        assert "--" not in str(outcome.warnings)


def test_a_boards_verdicts_and_synonyms_count_and_stay_secret(open_lab, tmp_path, cli):
    truth, answers = write_style(tmp_path, "MRI", ["Head"] * 40, ["Brain", "Skull"] * 20, text="?")
    (tmp_path / "words.txt").write_text("head, brain\n")
    sheet = tmp_path / "done.csv"
    sheet.write_text("question;answer;reply;verdict\n?;Head;Skull;0,5\n?;Head;Brain;\n")
    options = {"synonyms": "words.txt", "verdicts": "done.csv"}
    lab = host(open_lab, tmp_path, "benchlmm", truth=truth, options=options)
    token, before = lab.person("ada").token, lab.site.boards["b"].bundle_now()
    with live(lab.site) as url, working(lab.site, 1):
        sent = cli("submit", url, "b", answers, "--token", token, "--public", "--json")
    assert sent.json["metrics"]["MRI"] == 75, sent.err
    pages = [lab.visitor.get(one).text for one in ("/boards/b", f"/submissions/{sent.json['id']}")]
    public = sent.out + sent.err + json.dumps(lab.board("b")) + "".join(pages)
    assert not [one for one in ("words.txt", "done.csv", "Skull") if one in public]
    sheet.write_text(sheet.read_text().replace("0,5", "1"))
    assert lab.site.boards["b"].bundle_now() != before


def test_a_board_writes_no_sheet_of_its_labels_and_its_entrants_answers(open_lab, tmp_path):
    truth, _ = write_style(tmp_path, "MRI", ["Head"], ["Brain"])
    with pytest.raises(snellen.InputError, match="undecided is not for a board"):
        host(open_lab, tmp_path, "benchlmm", truth=truth, options={"undecided": "todo.csv"})
