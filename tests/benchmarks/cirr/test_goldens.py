import gzip
import re
import subprocess
import sys

import pytest

from tests.benchmarks.cirr.cases import FOLDER, TRUTH, load, metrics
from tests.paths import ROOT

EXPECTED = load(FOLDER / "expected.json")
ALL = EXPECTED["submissions"] + EXPECTED["embeddings"]


def cases(wanted):
    return pytest.mark.parametrize("case", list(filter(wanted, ALL)), ids=lambda case: case["file"])


def run_case(cli, verb, case, *more):
    limit = ["--max-bytes", case["max_bytes"]] if "max_bytes" in case else []
    files = TRUTH, FOLDER / case["file"]
    return cli(verb, "cirr", *files, "--split", case["split"], "--json", *limit, *more)


@cases(lambda case: "hard" in case)
@pytest.mark.parametrize("protocol", ["hard", "soft"])
def test_an_accepted_case_gives_its_values(cli, case, protocol):
    outcome = run_case(cli, "score", case, "--protocol", protocol)
    assert outcome.json["metrics"] == pytest.approx(case[protocol], abs=1e-6)
    assert outcome.json["protocol"] == protocol
    assert outcome.codes == case.get("warnings", [])


@cases(lambda case: case["outcome"] == "accept")
def test_an_accepted_case_passes_the_check(cli, case):
    outcome = run_case(cli, "check", case)
    assert (outcome.status, outcome.codes) == (0, case.get("warnings", []))


@cases(lambda case: case["outcome"] == "refuse")
@pytest.mark.parametrize("verb", ["check", "score"])
def test_a_refused_case_gives_its_cause(cli, case, verb):
    outcome = run_case(cli, verb, case)
    assert outcome.status == 2
    assert set(outcome.codes) - set(case.get("may_also", [])) == {case["cause"]}
    message = outcome.json["errors"][outcome.codes.index(case["cause"])]["message"]
    assert not case.get("keys") or set(case["keys"]) & set(re.findall(r"\d+", message))


def test_the_eight_real_submissions_pass_the_check(cli, data, tmp_path):
    for path in (data / "cirr" / "submissions").iterdir():  # as they were uploaded
        (tmp_path / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
    files = sorted(tmp_path.iterdir())
    outcome = cli("check", "cirr", data / "cirr", *files, "--split", "test1", "--json")
    assert (len(files), outcome.status, outcome.codes) == (8, 0, [])


def test_the_full_size_workload_gives_the_expected_values(data, tmp_path):
    root, generator = data / "cirr", ROOT / "perf" / "make_cirr_workload.py"
    subprocess.run([sys.executable, generator, "--data", root, "--out", tmp_path], check=True)
    expected = load(root / "expected" / "val_workload.json")
    runs = [([tmp_path / "val_embeddings.npz"], expected["embeddings"])]
    for model, values in expected["submissions"].items():
        runs.append((list(tmp_path.glob(f"val_{model}_*.json")), values))
    for files, values in runs:
        for protocol in ("hard", "soft"):
            assert metrics(files, root, protocol=protocol) == pytest.approx(values[protocol])
