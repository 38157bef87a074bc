"""`snellen demo`, and with it the report of every benchmark."""

import re
import shlex
import subprocess
import sys

import pytest

import snellen
from snellen.analysis.findings import options_of
from snellen.api.registry import BUILT_IN
from tests.report.pages import UNREADABLE

EXTRAS = ["ai_edge_litert", "distributed", "fastapi", "google", "h5py", "openai", "sqlalchemy"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The whole demo, run where neither the extras nor a socket can be had."""
    folder = tmp_path_factory.mktemp("demo")
    script = (
        f"import socket, sys; sys.modules.update(dict.fromkeys({EXTRAS}));"
        "socket.socket.connect = None; from snellen.cli.main import main; main()"
    )
    command = [sys.executable, "-c", script, "demo"]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return folder, done.stdout


def test_it_says_that_the_data_is_synthetic_and_where_the_report_is(demo):
    folder, printed = demo
    assert "synthetic" in printed.splitlines()[0]
    assert "snellen-demo/report.html" in printed.splitlines()[-1]
    assert "data is synthetic" in (folder / "snellen-demo/report.html").read_text("utf-8")


def test_every_benchmark_has_a_section_with_a_verdict_plots_and_pictures(demo, visit):
    page = visit(demo[0] / "snellen-demo/report.html")
    sections = page.locator("section").all()
    assert [one.get_attribute("data-benchmark") for one in sections] == list(BUILT_IN)
    for section in sections:
        assert "baseline" in section.locator(".headline .verdict").last.inner_text()
        assert section.locator(".plot svg").count() >= 3
        image = section.locator(".example img").first
        assert image.evaluate("(image) => image.decode().then(() => image.naturalWidth)") > 0
        section.locator(".panels tbody a:visible").first.click()
        assert section.locator(".chips .clear").is_visible() and section.locator(".example").count()
    assert page.locator("main > .warnings").count() == 0  # every image was found and fits
    assert "acc.any" not in "".join(page.locator(".plot").all_text_contents())
    assert page.evaluate(UNREADABLE) == []
    circo = page.locator("[data-benchmark=circo] .counts th.hit")
    assert circo.all_text_contents() == ["✓The target", "✓Another right answer"]
    assert str(demo[0]) not in page.content()


def test_a_card_tells_a_question_whole_and_sets_true_normals_beside_predicted(demo, visit):
    page = visit(demo[0] / "snellen-demo/report.html")
    asked = page.locator("[data-benchmark=benchlmm] .example").first.locator("dt")
    assert asked.all_text_contents() == ["question", "answer", *["reply", "verdict"] * 2]
    grit = page.locator("[data-benchmark=grit]")
    grit.get_by_role("combobox", name="Slice").select_option("task: normal")
    captions = grit.locator(".example").first.locator("figure:has(img) figcaption")
    assert captions.all_text_contents() == ["image", *["truth", "prediction"] * 2]


@pytest.mark.parametrize("benchmark", ["hicodet", "vcoco"])
def test_an_interactions_plot_has_the_numbers_of_its_table(demo, benchmark):
    result = snellen.load(demo[0] / f"snellen-demo/{benchmark}/baseline.result")
    blocks = result.rules.diagnose(result.evidence, options_of(result)).blocks
    named = {block.title: block for block in blocks if not isinstance(block, str)}
    table = named["After each fix"]
    gain = [column.title for column in table.columns].index("Gain")
    gains = {row[0]: row[gain] for row in table.rows[1:]}
    assert named["mAP gained by each fix"].values == pytest.approx(gains)


def test_on_a_phone_the_first_table_shows_a_score_and_plots_are_legible(demo, visit):
    page = visit(demo[0] / "snellen-demo/report.html")
    page.set_viewport_size({"width": 340, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    score = page.locator("table").first.locator(".value").first.bounding_box()
    assert score["x"] + score["width"] < 340
    sizes = page.locator(".plot svg:visible text").evaluate_all(
        "(all) => all.map((one) => parseFloat(getComputedStyle(one).fontSize) * Math.hypot("
        "one.getScreenCTM().a, one.getScreenCTM().b))"
    )
    assert min(sizes) >= 11
    assert page.evaluate(UNREADABLE) == []


def test_the_scripts_comparisons_give_the_reports_verdicts(demo, visit, cli, monkeypatch):
    monkeypatch.chdir(demo[0])
    rows = visit(demo[0] / "snellen-demo/report.html").locator(".summary tr:has(.verdict b)").all()
    script = (demo[0] / "snellen-demo/commands.sh").read_text("utf-8").splitlines()
    commands = [line for line in script if line.startswith("snellen compare")]
    for row, command in zip(rows, commands, strict=True):
        shown = (row.locator(part).text_content() for part in (".change", ".verdict b"))
        change, verdict = map(re.escape, shown)
        assert re.search(f"{change} .* {verdict}", cli(*shlex.split(command)[1:]).out), command


def test_the_tours_commands_run_and_print_what_it_shows(demo, cli, monkeypatch):
    folder, printed = demo
    monkeypatch.chdir(folder)
    tour = printed.splitlines()
    outcomes = [cli(*shlex.split(line)[2:]) for line in tour if line.startswith("$ ")]
    assert [one.status for one in outcomes] == [0] * 5
    real = [line.split() for one in outcomes for line in one.out.splitlines()]
    shown = [line.split() for line in tour if line.startswith("AP")]
    assert shown and all(line in real for line in shown)


def test_the_scripts_commands_make_the_same_results(demo, cli, monkeypatch):
    monkeypatch.chdir(demo[0])
    saved = {path: path.read_bytes() for path in demo[0].rglob("baseline.result")}
    assert len(saved) == len(BUILT_IN)
    for path in saved:
        path.unlink()
    for line in (demo[0] / "snellen-demo/commands.sh").read_text("utf-8").splitlines():
        if line.startswith(("snellen score", "snellen diagnose")) and "improved" not in line:
            assert cli(*shlex.split(line)[1:]).status == 0, line
    assert {path: path.read_bytes() for path in saved} == saved


def test_it_reuses_its_own_folder_but_never_one_that_was_changed(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [cli("demo", "cirr", "--json").json["folder"] for _ in range(2)] == ["snellen-demo"] * 2
    mine = tmp_path / "snellen-demo/commands.sh"
    mine.write_text("my notes")
    assert cli("demo", "cirr", "--json").json["folder"] == "snellen-demo-2"
    for taken in (mine.parent, mine, tmp_path):
        assert cli("demo", "cirr", "-o", taken, "--json").codes == ["folder_in_use"]
    assert mine.read_text() == "my notes"


def test_an_unknown_benchmark_is_refused_before_anything_is_written(cli, tmp_path):
    outcome = cli("demo", "cocoa", "-o", tmp_path / "demo")
    assert (outcome.status, list(tmp_path.iterdir())) == (2, [])
    assert "did you mean 'coco'?" in outcome.err
