"""Words, numerals and the cleaning of replies."""

import pytest

from snellen.benchmarks.benchlmm.rules.numerals import with_digits
from snellen.benchmarks.benchlmm.rules.words import base_forms, is_misspelling, tokens
from snellen.formats.replies import plain_text, without_reasoning


def test_tokens_lose_case_accents_and_possessives_and_spell_out_contractions():
    assert tokens("The café’s sign isn't T-shaped, at 10:05.") == [
        "the", "cafe", "sign", "is", "not", "t", "shaped", ",", "at", "10:05",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("text", "spelt"),
    [
        ("forty-three", "43"),
        ("two hundred and five thousand and one", "205001"),
        ("one two", "1 2"),
        ("twenty thirty", "20 30"),
        ("one hundred and cats", "100 and cats"),
        ("1,200 or 3.50 or 007", "1200 or 3.5 or 7"),
        ("3-4", "3 to 4"),
        ("two dozen", "24"),
        ("half a dozen", "6"),
        ("one and a half", "1.5"),
        ("no one but one of them", "no one but one of them"),
        ("14:57:39", "2:57"),
    ],
)
def test_numbers_have_one_spelling(text, spelt):
    assert " ".join(with_digits(tokens(text))) == spelt


@pytest.mark.parametrize(
    "pair", ["knife knives", "box boxes", "berry berries", "stop stopped", "ride riding", "man men"]
)
def test_inflections_share_a_base(pair):
    assert frozenset.intersection(*map(base_forms, pair.split()))


@pytest.mark.parametrize("pair", ["plan planes", "bus bu", "wire wireless", "r red", "k king"])
def test_other_words_do_not(pair):
    assert not frozenset.intersection(*map(base_forms, pair.split()))


def test_misspellings_are_slips_that_seldom_make_another_word():
    slips = ["giraffe girafe", "friend freind", "separate seperate", "bottle botle"]
    others = ["horse house", "right light", "plane planet", "black back", "hyperdense hypodense"]
    assert all(is_misspelling(*pair.split()) for pair in slips)
    assert not any(is_misspelling(*pair.split()) for pair in others)


@pytest.mark.parametrize(
    ("reply", "visible"),
    [
        ("<think>a</think>b", "b"),
        ("a</think>b", "b"),
        ("a<THINK>b", "a"),
        ("<think>a</think>b<think>c</think>d", "b\nd"),
        ("<seed:think>a</seed:think>b", "b"),
        ("<|begin_of_thought|>a<|end_of_thought|>b", "b"),
        ("<|channel|>analysis<|message|>a<|end|><|channel|>final<|message|>b", "b"),
        ("<|channel|>analysis<|message|>a", ""),
        ("analysisa.assistantfinalb", "b"),
    ],
)
def test_reasoning_is_hidden(reply, visible):
    assert without_reasoning(reply) == visible


def test_markup_goes():
    assert plain_text("## **Red** `car` ~~bus~~<|im_end|>") == "Red car"
    assert plain_text(r"$\text{B}$") == "B"
