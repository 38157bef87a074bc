import json

import pytest

from snellen.benchmarks.grit.vqa import agreement, normalise_answer
from tests.paths import CASES


def test_answers_normalise_as_officially():
    expected = json.loads((CASES / "grit" / "vectors.json").read_text())["vqa_normalisation"]
    assert {answer: normalise_answer(answer) for answer in expected} == expected


def test_word_lists_are_the_official_ones(data):
    tables = json.loads((data / "grit" / "vqa_word_tables.json").read_text())
    respelt = tables["number_words"] | tables["contractions"]
    for word in {*map(str.lower, respelt), *map(str.lower, respelt.values())}:
        assert normalise_answer(word) == respelt.get(word, word)
    assert {normalise_answer(f"x{mark}y") for mark in tables["punctuation"]} == {"x y"}
    assert {normalise_answer(word) for word in tables["articles"]} == {""}


@pytest.mark.parametrize(("matches", "score"), [(0, 0), (1, 1 / 3), (2, 2 / 3), (3, 1), (9, 1)])
def test_each_matching_answer_earns_a_third(matches, score):
    assert agreement("Two.", ["2"] * matches + ["3"] * (10 - matches)) == score
