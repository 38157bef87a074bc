"""The VQA challenge's rules for comparing short answers.

The word lists are facts of the metric. They come from the challenge's evaluator
(GT-Vision-Lab/VQA), as GRIT (allenai/grit_official, Apache-2.0) uses them.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

_MARKS = frozenset(';/[]"{}()=+\\_-><@`,?!')
_GROUPED_DIGITS = re.compile(r"\d,\d")
_FULL_STOP = re.compile(r"\.(?!\d)")
_STOPS_REMOVED = 32
_ARTICLES = frozenset(("a", "an", "the"))
_NUMBERS = "zero one two three four five six seven eight nine ten"
_CONTRACTIONS = """
    'ow's'at 'twas ain't aren't can't could've couldn't couldn't've didn't doesn't don't hadn't
    hadn't've hasn't haven't he'd he'd've he's how'd how'll how's isn't it'd it'd've it'll ma'am
    might've mightn't mightn't've must've mustn't needn't not've o'clock oughtn't shan't
    she'd've should've shouldn't shouldn't've somebody'd've somebody'll somebody's someone'd
    someone'd've someone'll someone's something'd something'd've something'll that's there'd
    there'd've there're there's they'd they'd've they'll they're they've wasn't we'd've we've
    weren't what'll what're what's what've when's where'd where's where've who'd who'd've who'll
    who's who've why'll why're why's won't would've wouldn't wouldn't've y'all y'all'd've
    y'all'll you'd you'd've you'll you're you've
"""
_RESPELT = {
    **{word: str(number) for number, word in enumerate(_NUMBERS.split())},
    "none": "0",
    # A contraction that lacks one apostrophe gets it back.
    **{
        word[:at] + word[at + 1 :]: word
        for word in _CONTRACTIONS.split()
        for at, character in enumerate(word)
        if character == "'"
    },
    "somebody'd": "somebodyd",  # backwards in the challenge's table, so in every published score
}


@lru_cache(maxsize=1 << 14)
def normalise_answer(answer: str) -> str:
    """Bring an answer to the form in which answers are compared: "Two dogs." is "2 dogs".

    A punctuation mark becomes a space, unless the answer has that mark beside a space, or has
    a comma between digits: then it vanishes. Articles go, so the result can be empty.
    """
    text = answer.replace("\n", " ").replace("\t", " ").lower().strip()
    grouped = _GROUPED_DIGITS.search(text) is not None
    replacements = {
        ord(mark): "" if grouped or f"{mark} " in text or f" {mark}" in text else " "
        for mark in _MARKS.intersection(text)
    }
    words = _FULL_STOP.sub("", text.translate(replacements), count=_STOPS_REMOVED).split()
    return " ".join(_RESPELT.get(word, word) for word in words if word not in _ARTICLES)


def agreement(answer: str, answers: Iterable[str]) -> float:
    """Give a third for each of `answers` that equals `answer` once normalised, up to 1."""
    matches = list(map(normalise_answer, answers)).count(normalise_answer(answer))
    return min(matches / 3, 1.0)


def earns_by_being_empty(answer: str, answers: Sequence[str]) -> bool:
    """Whether `answer` matches only because nothing is left of it. "A" for "a" is a real match."""
    if normalise_answer(answer) or not agreement(answer, answers):
        return False
    said = answer.lower().strip(" .")
    return not said or said not in {one.lower().strip(" .") for one in answers}
