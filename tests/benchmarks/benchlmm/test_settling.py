"""Verdicts that a person gives in a spreadsheet, and a user's own synonyms."""

import csv
import pickle

import pytest

import snellen
from snellen.core.errors import InputError
from tests.benchmarks.benchlmm.files import write_style
from tests.endpoint import said
from tests.paths import CASES

STORED = CASES / "stored/v1/verdicts.csv"


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def save_csv(path, rows, delimiter=";", encoding="utf-8-sig", without=()):
    with path.open("w", encoding=encoding, errors="replace", newline="") as stream:
        names = [name for name in rows[0] if name not in without]
        writer = csv.DictWriter(stream, names, extrasaction="ignore", delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return path


def outcomes(result):
    return [(row["score"], row["decided_by"]) for row in result.samples()]


@pytest.fixture
def files(tmp_path):
    """One right answer, then four undecided ones of which two are distinct, and a missing one."""
    replies = ["Head", "Soup", "Brain", " Brain\n", '{"answer": "Brain"}', ""]
    return write_style(tmp_path, "MRI", ["Head"] * 6, replies, text="Which part?\nBe brief.")


@pytest.fixture
def todo(cli, files, tmp_path):
    assert cli("score", "benchlmm", *files, "--undecided", tmp_path / "todo.csv").status == 0
    return tmp_path / "todo.csv"


def filled(todo, *verdicts):
    return [row | {"verdict": one} for row, one in zip(read_csv(todo), verdicts, strict=True)]


def test_each_distinct_undecided_answer_is_written_once_the_commonest_first(todo):
    rows = read_csv(todo)
    assert [(r["answer"], r["reply"], r["verdict"], r["count"], r["first_id"]) for r in rows] == [
        ("Head", "Brain", "", "3", "MRI/2"), ("Head", "Soup", "", "1", "MRI/1"),
    ]  # fmt: skip
    assert rows[0]["question"] == "Which part?\nBe brief."


def test_a_sheet_of_format_1_still_finds_its_answers(files):
    assert outcomes(snellen.score("benchlmm", *files, verdicts=STORED))[1:3] == [
        (0, "person"), (1, "person"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("verdicts", "saving"),
    [
        (("1", "0"), {}),
        (("WAHR", "FALSCH"), {"encoding": "cp1252"}),
        (("1,0", "No "), {"delimiter": "\t", "encoding": "utf-16"}),
        (("yes", "wrong"), {"delimiter": ",", "without": ["key", "count"]}),
        (("1", "0"), {"without": ["question", "answer", "reply"]}),
    ],
)
def test_a_sheet_reads_alike_however_it_was_saved(cli, files, todo, verdicts, saving):
    rows = filled(todo, *verdicts)
    done = save_csv(todo.with_name("done.csv"), rows[::-1], **saving)
    found = cli("score", "benchlmm", *files, "--verdicts", done, "--json")
    assert found.json["metrics"]["MRI"] == pytest.approx(100 * 4 / 6)
    assert found.codes == ["missing_answers", "incomplete_family"]
    loaded = snellen.score("benchlmm", *files, verdicts=filled(todo, True, 0))
    assert found.json["signature"] == loaded.signature


def test_an_empty_verdict_stays_undecided_and_a_share_is_partial_credit(files, todo):
    done = save_csv(todo.with_name("done.csv"), filled(todo, "0,5", ""))
    rest = todo.with_name("rest.csv")
    result = snellen.score("benchlmm", *files, verdicts=done, undecided=rest)
    assert outcomes(result)[:3] == [(1, "rules"), (0, "undecided"), (0.5, "person")]
    assert [row["reply"] for row in read_csv(rest)] == ["Soup"]


def test_results_compare_only_under_the_same_verdicts(files, todo, tmp_path):
    other = write_style(tmp_path / "b", "MRI", ["Head"] * 6, ["Soup"] * 6)[1]
    ours, theirs = filled(todo, 1, 0), filled(todo, 1, 1)
    first = snellen.score("benchlmm", *files, verdicts=ours)
    snellen.compare(first, snellen.score("benchlmm", files[0], other, verdicts=ours), resamples=50)
    for verdicts in (theirs, None):
        with pytest.raises(InputError, match="differ in verdicts"):
            snellen.compare(first, snellen.score("benchlmm", *files, verdicts=verdicts))


TRICKY = ["=1+1", "+SUM(A1)", "@x", "- soup", "'=x", 'a;b,"c"\r\nd', "汤 é", "a\0b", "x " * 20000]


@pytest.mark.parametrize("without", [(), ("key",)])
def test_no_cell_is_a_formula_and_every_text_finds_its_way_back(tmp_path, without):
    files = write_style(tmp_path, "MRI", ["=wire"] * len(TRICKY), TRICKY, text="@What?")
    snellen.score("benchlmm", *files, undecided=tmp_path / "todo.csv")
    rows = filled(tmp_path / "todo.csv", *[1] * len(TRICKY))
    cells = [cell for row in read_csv(tmp_path / "todo.csv") for cell in row.values()]
    assert not [one for one in cells if one.startswith(tuple("=+-@")) or len(one) > 32767]
    done = save_csv(tmp_path / "done.csv", rows, without=without)
    result = snellen.score("benchlmm", *files, verdicts=done)
    assert outcomes(result) == [(1, "person")] * len(TRICKY)
    assert "rewritten_rows" not in [one.code for one in result.warnings]


def test_a_cell_that_the_spreadsheet_rewrote_is_found_by_its_key(cli, files, todo):
    rows = filled(todo, 1, 0)
    rows[0]["reply"] = "03-Apr"
    found = cli("score", "benchlmm", *files, "--verdicts", save_csv(todo, rows), "--json")
    assert found.json["metrics"]["MRI"] == pytest.approx(100 * 4 / 6)
    assert "rewritten_rows" in found.codes


def test_every_fault_of_a_sheet_is_named_by_its_line(cli, files, todo):
    brain, soup = filled(todo, 1, "2")
    rows = [brain, soup, brain | {"verdict": 0}, brain | {"key": "1.2E+5"}]
    done = save_csv(todo, rows, without=["question"])
    found = cli("score", "benchlmm", *files, "--verdicts", done, "--json")
    assert (found.status, found.codes) == (2, ["bad_verdict", "conflicting_verdicts", "bad_key"])
    assert "line 4: gives 0 to the answer that line 2 gives 1" in found.err


def test_a_filled_sheet_is_never_written_over(cli, files, todo):
    assert cli("score", "benchlmm", *files, "--undecided", todo).status == 0
    before = save_csv(todo, filled(todo, 1, "")).read_bytes()
    again = ("score", "benchlmm", *files, "--undecided", todo, "--json")
    assert cli(*again).codes == ["holds_verdicts"]
    assert cli(*again, "--verdicts", todo).codes == ["output_is_input"]
    assert todo.read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new"), [("MRI/1", "MRI/1;ask Ann"), ("verdict", "Verdict (Ann)"), ("Soup", '"Soup')]
)
def test_a_filled_sheet_with_a_slip_in_it_is_not_written_over(cli, files, todo, old, new):
    before = save_csv(todo, filled(todo, 1, 0)).read_bytes().replace(old.encode(), new.encode())
    todo.write_bytes(before)
    found = cli("score", "benchlmm", *files, "--undecided", todo, "--json")
    assert (found.codes, todo.read_bytes()) == (["holds_verdicts"], before)


def test_a_file_that_is_no_sheet_is_replaced(cli, files, todo):
    todo.write_text("some notes")
    assert cli("score", "benchlmm", *files, "--undecided", todo).status == 0
    assert len(read_csv(todo)) == 2


def test_a_person_overrules_the_rules_with_a_warning_and_spares_the_judge(files, endpoint):
    asked = {"question": "Which part? Be brief.", "answer": "Head", "verdict": 0}
    rows = [asked | {"reply": "Head"}, asked | {"reply": "<answer>Brain</answer>"}]
    endpoint.respond = lambda request: said("1")
    result = snellen.score("benchlmm", *files, verdicts=rows, protocol="rules+llm", judge="fake")
    assert outcomes(result)[:3] == [(0, "person"), (1, "llm"), (0, "person")]
    assert len(endpoint.requests) == 1
    assert "rules_overruled" in [one.code for one in result.warnings]


def test_a_sheet_that_settles_nothing_is_warned_of(cli, files, todo):
    assert "unused_verdicts" in cli("score", "benchlmm", *files, "--verdicts", todo, "--json").codes


def test_an_evaluator_takes_both_files_and_still_pickles(files, todo):
    options = {"verdicts": filled(todo, "", 1), "synonyms": {"head": "brain"}}
    evaluator = snellen.Evaluator("benchlmm", files[0], **options)
    evaluator.update({"MRI/0": "soup", "MRI/1": "Soup", "MRI/2": "brain"})
    result = pickle.loads(pickle.dumps(evaluator)).result(seen_only=True)
    assert outcomes(result) == [(0, "undecided"), (1, "person"), (1, "rules")]


def test_the_papers_answers_are_all_settled_by_one_sheet(data, tmp_path):
    files = data / "benchlmm/jsonl", data / "benchlmm/results"
    before = snellen.diagnose("benchlmm", *files, undecided=tmp_path / "todo.csv")
    rows = [row | {"verdict": 1} for row in read_csv(tmp_path / "todo.csv")]
    assert sum(int(row["count"]) for row in rows) == before.metrics["errors.undecided"] > len(rows)
    after = snellen.diagnose("benchlmm", *files, verdicts=save_csv(tmp_path / "done.csv", rows))
    assert after.metrics["errors.undecided"] == 0
    assert after.metrics["MRI"] == before.metrics["at_most.MRI"]


GROUPS = [["head", "brain"], ["brain", "mind"], ["transverse", "axial"], ["beige", "light brown"]]


@pytest.mark.parametrize(
    ("question", "answer", "reply", "score"),
    [
        ("Which part?", "Head", "It shows the brain.", 1),
        ("Which part?", "Brains / neck", "head", 1),
        ("In which plane?", "Transverse Plane", "Axial", 1),
        ("What color?", "Light brown", "beige", 1),  # which the rules alone do not accept
        ("Which part?", "Head", "mind", 0),  # groups are not chained
        ("Which part?", "Head", "Not the brain", 0),
        ("Which part?", "Head", "Brain or lung", 0),
        ("Which disease?", "Head injury", "Brain", 0),
        ("Is it the head or the brain?", "Head", "Brain", 0),
        ("Which? (A) head (B) brain", "head", "brain", 0),
    ],
)
def test_a_synonym_stands_for_a_word_of_the_ground_truth(question, answer, reply, score):
    truth = {"x": [{"question_id": 0, "text": question, "answer": answer}]}
    result = snellen.score("benchlmm", truth, {"x/0": reply}, synonyms=GROUPS)
    [row] = result.samples()
    assert (row["score"], row["reason"] == "synonym") == (score, bool(score))


@pytest.mark.parametrize(
    "text",
    [
        "# medical terms, mostly\nhead, brain\n\naxial, transverse, horizontal\n",
        "\ufeffsep=;\r\nHorizontal;Axial;Transverse\r\nBrain;The head;\r\n",
        'head\t"brain"\naxial\ttransverse\thorizontal',
        "head, brain\naxial, transverse; horizontal\n",
        "head, brain  # the organ, mostly\naxial, transverse, horizontal\n",
        '"# terms, mostly"\r\n"head, brain"\r\n"axial, transverse, horizontal"\r\n',
        '{"Head": "brain", "transverse": ["axial", "horizontal"]}',
    ],
)
def test_synonyms_read_alike_however_they_were_saved(cli, files, tmp_path, text):
    (tmp_path / "words").write_text(text, newline="")
    found = cli("score", "benchlmm", *files, "--synonyms", tmp_path / "words", "--json").json
    groups = [["head", "brain"], ["axial", "transverse", "horizontal"]]
    assert found["signature"] == snellen.score("benchlmm", *files, synonyms=groups).signature
    assert "|synonyms:" in found["signature"]
    assert found["metrics"]["MRI"] == pytest.approx(100 * 4 / 6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("head, brain\naxial transverse\n", "line 2: gives no synonym for 'axial transverse'"),
        ('["head", "brain"]', "group 1: is 'head', not a list"),
        ("", "holds no synonyms"),
    ],
)
def test_faulty_synonyms_are_refused(cli, files, tmp_path, text, words):
    (tmp_path / "words").write_text(text)
    found = cli("score", "benchlmm", *files, "--synonyms", tmp_path / "words")
    assert (found.status, words in found.err) == (2, True), found.err
