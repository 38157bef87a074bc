import csv
import io
import re
import shutil
import subprocess
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import snellen
from perf.simulated import Quiz, seeded

KEY = "quiz/accuracy"


def run(name, right, size=100):
    return Quiz().result({"score": (np.arange(size) < right).astype(float)}, name=name)


RUNS = [run("base", n) for n in (50, 52, 57)] + [run("ours", n) for n in (80, 81, 85)]


def table(*results, **options):
    return snellen.table(*results, resamples=200, **options)


def codes(found):
    return [notice.code for notice in found.warnings]


def test_seeds_give_their_mean_and_their_sample_standard_deviation():
    base, ours = table(RUNS[::3], RUNS[1::3], RUNS[2::3]).to_dict()["rows"]
    cell = {"mean": 0.53, "sd": ((9 + 1 + 16) / 2) ** 0.5 / 100, "runs": 3, "p": None}
    assert base == {"name": "base", "cells": {KEY: pytest.approx(cell)}}
    assert (ours["cells"][KEY]["mean"], ours["cells"][KEY]["p"] < 0.001) == (
        pytest.approx(0.82),
        True,
    )


def test_percent_scales_scores_from_0_to_1_and_no_others(saved):
    plain, scaled = (table(RUNS, saved, percent=percent).rows for percent in (False, True))
    assert scaled[0].cells[KEY].mean == pytest.approx(53)
    assert scaled[0].cells[KEY].sd == pytest.approx(100 * plain[0].cells[KEY].sd)
    assert scaled[2].cells["cirr/average"] == plain[2].cells["cirr/average"]


def test_where_only_the_seeds_vary_the_test_is_welchs():
    values = {"base": [0.50, 0.52, 0.57], "ours": [0.58, 0.66, 0.71]}
    results = [
        Quiz().result({"score": np.full(5000, value)}, name=name)
        for name in values
        for value in values[name]
    ]
    expected = stats.ttest_ind(*values.values(), equal_var=False).pvalue
    assert table(results).rows[1].cells[KEY].p == pytest.approx(expected)


def test_with_one_run_each_p_is_that_of_compare_and_is_warned_of():
    pair = run("base", 50), run("ours", 56)
    found, compared = table(*pair), snellen.compare(*pair, resamples=200)
    assert found.rows[1].cells[KEY].p == compared.comparisons[0].metrics["accuracy"].p
    assert (found.rows[1].cells[KEY].sd, codes(found)) == (None, ["single_run"])
    assert "not over seeds" in found.to_latex()
    assert "not training noise" in compared.to_markdown()


def test_a_gain_between_two_seeds_is_no_gain_over_all_of_them():
    base, ours = [run("base", n) for n in (50, 60, 70)], [run("ours", n) for n in (72, 55, 62)]
    assert table(base[0], ours[0]).rows[1].cells[KEY].p < 0.001
    assert table(base, ours).rows[1].cells[KEY].p > 0.5


def test_p_is_corrected_over_the_methods():
    third = [run("third", n) for n in (51, 53, 55)]
    alone = table(RUNS).rows[1].cells[KEY].p
    assert table(RUNS, third).rows[1].cells[KEY].p == pytest.approx(2 * alone)


def test_a_method_against_its_own_runs_gives_p_1():
    again = [replace(one, name="again") for one in RUNS[:3]]
    assert table(RUNS[:3], again).rows[1].cells[KEY].p == pytest.approx(1)


@pytest.mark.parametrize(
    ("gain", "trials", "low", "high"), [(0, 300, 0.01, 0.07), (0.1, 30, 0.9, 1)]
)
def test_equal_methods_are_seldom_called_different_and_a_clear_gain_is_found(
    gain, trials, low, high
):
    different = 0
    for trial in range(trials):
        results = seeded(np.random.default_rng(trial), 500, (3, 3), (0.015, 0.015), gain=gain)
        different += snellen.table(results, resamples=50).rows[1].cells[KEY].significant
    assert low <= different / trials <= high


def test_a_run_that_is_given_twice_is_warned_of():
    assert codes(table(RUNS, RUNS[0])) == ["repeated_run"]


def test_both_unicode_forms_of_a_name_are_one_method():
    runs = [run(unicodedata.normalize(form, "é"), n) for form, n in (("NFC", 50), ("NFD", 60))]
    assert [(row.name, row.cells[KEY].runs) for row in table(runs).rows] == [("é", 2)]


def test_results_of_one_benchmark_must_compare():
    setup = replace(RUNS[0].evidence.setup, protocol="other")
    other = replace(RUNS[0], evidence=replace(RUNS[0].evidence, setup=setup))
    for stranger, code in ((other, "incomparable"), (run("ours", 50, 90), "different_samples")):
        with pytest.raises(snellen.InputError) as caught:
            table(RUNS, stranger)
        assert caught.value.code == code
    assert table(RUNS, run("short", 45, 90), common=True).rows[2].cells[KEY].mean == 0.5


def test_the_best_is_bold_and_follows_the_metrics_direction():
    found = table(RUNS, metrics=["accuracy", "quiz/error"], percent=True)
    assert "| base | 3 | 53.00 ± 3.61 | 47.00 ± 3.61 |" in found.to_markdown()
    assert "| ours | 3 | **82.00 ± 2.65 †** | **18.00 ± 2.65 †** |" in found.to_markdown()
    assert "Lower is better in error." in found.to_latex()
    assert r"ours & \textbf{82.0}{\tiny$\pm$2.6}\rlap{$^\dagger$} &" in found.to_latex(digits=1)


def test_a_metric_with_no_good_direction_has_no_best(demo_of):
    results = list(map(snellen.load, demo_of("grit")[1]))
    name = next(name for name in results[0].metrics if name.startswith("conf."))
    found = snellen.table(results, metrics=name, resamples=50)
    assert "**" not in found.to_markdown() and "bold" not in found.to_markdown()
    assert r"\textbf" not in found.to_latex()
    assert "acc.any" not in snellen.table(results[0]).to_latex()  # its columns have titles


def test_what_a_diagnosis_adds_is_shown_but_not_judged():
    added = {"ece": 0.25, "pair.per_image": 12.0}
    runs = [replace(one, metrics=one.metrics | added) for one in RUNS]
    found = table(runs, metrics=list(added), percent=True)
    assert "| ours | 3 | 25.00 ± 0.00 | 12.0000 ± 0.0000 |" in found.to_markdown()
    assert codes(found) == ["untested_metric"]


def test_means_that_print_alike_are_both_bold():
    found = table(run("base", 51), run("ours", 54))
    assert [found.to_latex(digits=n).count(r"\textbf") for n in (1, 2)] == [2, 1]


def test_a_name_stays_text_in_every_format():
    found = table(run("=A&B_50%|*", 50), RUNS[3:])
    assert r"=A\&B\_50\%\textbar{}{*} &" in found.to_latex()
    assert r"=A\&B_50%\|\*" in found.to_markdown()
    assert not found.to_csv().splitlines()[1].startswith("=")


@pytest.fixture
def three_benchmarks(demo_of):
    return [path for name in ("cirr", "fashioniq", "circo") for path in demo_of(name)[1]]


def test_one_command_gives_a_table_of_several_benchmarks(cli, three_benchmarks, tmp_path):
    output = tmp_path / "table.tex"
    rows = cli("table", *three_benchmarks, "--resamples", 50, "-o", output, "--json").json["rows"]
    results = list(map(snellen.load, three_benchmarks[1::2]))
    usual = {
        f"{one.benchmark}/{name}": one.metrics[name]
        for one in results
        for name in one.rules.headline(one.evidence)
    }
    assert [row["name"] for row in rows] == ["baseline", "improved"]
    assert {key: cell["mean"] for key, cell in rows[1]["cells"].items()} == usual
    latex = output.read_text()
    assert latex.count("{") == latex.count("}")
    tabulars = re.findall(r"\\begin{tabular}{(\w+)}.*?\\midrule\n(.*?)\\bottomrule", latex, re.S)
    assert sum(len(columns) - 1 for columns, _ in tabulars) == len(usual)
    for columns, body in tabulars:
        assert {line.count(" & ") + 1 for line in body.splitlines()} == {len(columns)}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_whatever_the_methods_are_called(three_benchmarks, tmp_path):
    names = {"baseline": "[base]_v1 & 50% #1", "improved": "Ours (λ ≥ 0.5)"}
    results = [replace(one, name=names[one.name]) for one in map(snellen.load, three_benchmarks)]
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    latex = snellen.table(results, resamples=50).to_latex()
    (tmp_path / "paper.tex").write_text(preamble + latex + r"\end{document}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout


def test_columns_come_in_the_order_asked_and_a_missing_result_leaves_a_gap(cli, three_benchmarks):
    asked = ["--metric", "circo/map@5", "--metric", "cirr/recall@1", "--resamples", 50]
    printed = cli("table", *three_benchmarks[:-1], *asked, "--format", "csv").out
    rows = [list(row.values()) for row in csv.DictReader(io.StringIO(printed))]
    assert [row[:3] for row in rows[:2]] == [
        ["baseline", "circo", "map@5"],
        ["baseline", "cirr", "recall@1"],
    ]
    assert rows[2] == ["improved", "circo", "map@5", "", "", "0", ""]
    assert re.search(r"improved +0 +–", cli("table", *three_benchmarks[:-1], *asked).out)


@pytest.mark.parametrize(
    ("metric", "fix"),
    [("cirr/recal@1", "did you mean 'cirr/recall@1'"), ("recall@10", "cirr/recall@10, fashioniq/")],
)
def test_an_unknown_or_ambiguous_metric_is_refused(cli, three_benchmarks, metric, fix):
    outcome = cli("table", *three_benchmarks, "--metric", metric, "--json")
    assert (outcome.status, outcome.codes, fix in outcome.err) == (2, ["unknown_metric"], True)
