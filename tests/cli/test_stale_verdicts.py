"""However a gate or a sign-off ends, an earlier run's PASS is not left to stand for it."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import snellen
from tests.analysis.test_thresholds import crowd

FILES = ["--junit", "checks.xml", "--markdown=checks.md"]
GIVEN = ["run.json", "run.json", "--truth", "truth.json", "--rules", "rules.toml", *FILES]
COMMANDS = {"gate": ["gate", *GIVEN], "signoff": ["signoff", *GIVEN, "-o", "report.html"]}


@pytest.fixture(params=COMMANDS)
def passed(request, cli, tmp_path, monkeypatch):
    """The words of a command that has just passed."""
    monkeypatch.chdir(tmp_path)
    for name, value in zip(("truth.json", "run.json"), crowd(40), strict=True):
        Path(name).write_text(json.dumps(value))
    Path("rules.toml").write_text('[[rule]]\nmetric = "AP"\nmax_drop = 0.01')
    words = [*COMMANDS[request.param], "--resamples", 50]
    assert cli(*words).status == 0 and len(passes()) == 2 + (request.param == "signoff")
    return words


def passes():
    """The files that show a pass."""
    pages = [Path(name) for name in ("checks.md", "report.html")]
    found = [page.name for page in pages if page.exists() and "PASS" in page.read_text()]
    return found + ["checks.xml"] * (ElementTree.parse("checks.xml").find(".//error") is None)


@pytest.mark.parametrize(
    "mistake",
    [["--seed", "one"], ["--no-such-flag"], ["--benchmark", "cocoa"], ["--truth", "absent.json"]],
)
def test_bad_usage_or_input_leaves_no_pass(cli, passed, mistake):
    assert cli(*passed, *mistake).status == 2 and not passes()


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (MemoryError, 4)])
def test_no_pass_is_there_while_the_work_goes_on(cli, passed, monkeypatch, error, status):
    during = []

    def stop(*_):
        during.append(passes())  # what a killed process would leave
        raise error

    monkeypatch.setattr("snellen.analysis.gate.pair_up", stop)
    assert cli(*passed).status == status and during == [[]] and not passes()


def test_an_output_that_is_refused_leaves_no_pass_in_the_others(cli, passed):
    rules = Path("rules.toml").read_text()
    Path("checks.md").unlink()
    assert cli(*passed, "--markdown", "rules.toml").status == 2 and not passes()
    assert Path("rules.toml").read_text() == rules


def test_help_leaves_the_files_alone(cli, passed):
    before = passes()
    assert cli(*passed, "--help").status == 0 and passes() == before


def test_a_failure_replaces_no_file_that_holds_no_verdict(cli, passed):
    Path("labels.xml").write_text("<annotation/>")  # a run that went further might have read it
    for mistake in (["--seed", "one"], ["--truth", "absent.json"]):
        assert cli(*passed, "--junit", "labels.xml", *mistake).status == 2
        assert Path("labels.xml").read_text() == "<annotation/>"


@pytest.mark.parametrize("passed", ["signoff"], indirect=True)
def test_a_failure_in_python_leaves_no_pass_in_the_report(passed):
    with pytest.raises(snellen.InputError):
        snellen.signoff("run.json", "run.json", report="report.html", benchmark="cocoa")
    assert "report.html" not in passes()
