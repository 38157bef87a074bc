"""What the rules know of English: function words, contrasts and a few plain synonyms.

Nothing here is tied to a question. A synonym belongs here only if a general dictionary has it:
the terms of one trade, and what a word means in one data set, are for a language model to judge.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import TypeAlias

from snellen.benchmarks.benchlmm.rules.words import base_forms, is_misspelling

WordTest: TypeAlias = Callable[[str], bool]


def words(text: str) -> frozenset[str]:
    """The set of the words in a text."""
    return frozenset(text.split())


def _groups(text: str) -> dict[str, str]:
    """Map each word of the comma-separated groups to the first of its group."""
    return {word: group.split()[0] for group in text.split(",") for word in group.split()}


ARTICLES = words("a an the")
AUXILIARIES = words(
    "am is are was were be been being do does did has have had can could may might must shall "
    "should will would"
)
NEGATORS = words("no not none never neither nor without nothing nobody lacks lack lacking non")
RELATIONS = _groups(
    "at, on onto upon atop, in inside within into, under below beneath underneath, above over, "
    "behind, near next beside by alongside adjacent nearby close, between, outside"
)
"""Words of place, each to the first of those that place a thing alike."""

PREPOSITIONS = frozenset(RELATIONS) | words(
    "of to from for with as about through toward towards across along"
)
FUNCTION_WORDS = (
    ARTICLES
    | AUXILIARIES
    | NEGATORS
    | (PREPOSITIONS - words("outside close"))
    | words(
        "i me my we you your he him his she her it its they them their this that these those there "
        "here what which who whom whose where when why how and or but so if then than any some "
        "also just only very quite most both each all either such like etc sure well yes ok okay "
        "probably likely maybe perhaps possibly clearly definitely certainly currently mainly "
        "mostly primarily predominantly approximately roughly around actually indeed"
    )
)
FRAMING = words(
    "image picture photo photograph scene frame view scan drawing illustration answer question "
    "show shown see seen appear seem look depict display visible present contain locate place "
    "position situate based given provided think believe say guess thing item object kind type "
    "sort color colour made use main area part region side find found detect identify"
)
"""Words with which a sentence presents its answer, and which add nothing to it."""

AFTER_NOUNS = words(
    "ahead itself alone overall now first again section level stands sits pm clock screen set "
    "shape surface figure material body"
)
LIKENS = words("like resemble resembles resembling similar")
LIGHT_VERBS = words("go keep continue proceed move drive head stay")
COLOURS = words(
    "red orange yellow green blue purple violet pink brown black white gray grey silver gold "
    "golden beige tan cream cyan teal turquoise magenta maroon navy amber crimson scarlet "
    "transparent blond blonde"
)
SIDES = words("left right straight center centre middle backward reverse")
MOVES = words("stop go proceed accelerate turn drive continue")
CONTRASTS = (
    COLOURS,
    SIDES,
    MOVES,
    words("upper lower top bottom"),
    words("front back rear"),
    words("open closed shut"),
    words("man woman boy girl"),
    words("indoor outdoor"),
    words("day night"),
    words("large small"),
    words("dark light"),
    words("north south east west"),
)
"""Sets of words of which one excludes the others, synonyms aside."""

SOUND = words(
    "intact undamaged flawless healthy normal unremarkable empty harmless pristine perfect"
)
"""Words that say that there is nothing to report."""

DEGREES = (
    (
        words("bigger biggest larger largest taller tallest longer longest"),
        words("smaller smallest shorter shortest"),
    ),
    (words("hotter hottest warmer warmest"), words("colder coldest cooler coolest")),
    (words("closer closest nearer nearest"), words("farther farthest further furthest")),
    (words("brighter brightest lighter lightest"), words("darker darkest dimmer dimmest")),
    (words("older oldest"), words("younger youngest newer newest")),
    (words("higher highest"), words("lower lowest")),
    (words("abnormal damaged diseased"), SOUND | words("clear fine")),
)
"""The two ends of each scale on which a question may compare things."""

IN_GENERAL = words("usually normally typically generally often")
"""Words that make a clause a general truth, which says nothing of the image."""

TROUBLE = words("anything wrong amiss unusual problem problems issue issues harm")
"""Words for whatever there might be to report."""

_SYNONYMS = _groups(
    "person human pedestrian individual someone somebody, child kid, woman lady, man guy, baby "
    "infant, car automobile, airplane plane aeroplane aircraft, bicycle bike, ship boat, "
    "motorcycle motorbike, truck lorry, tire tyre, road street roadway, sidewalk pavement, harbor "
    "harbour port, sofa couch, tv television, phone cellphone telephone, fridge refrigerator, cup "
    "mug, rock stone, cattle cow, doughnut donut, gun firearm, wrench spanner, gray grey, blond "
    "blonde, purple violet, yellow amber, color colour, center centre middle central, top upper, "
    "bottom lower, back rear, large big, small little tiny, closed shut, stop halt, straight "
    "forward forwards, transparent colorless colourless, metal metallic, electricity electric "
    "electrical, defect flaw defective, several multiple, chest thorax thoracic, abdomen "
    "abdominal belly, intestine bowel, tumor tumour, edema oedema, wireless cordless, wired "
    "corded"
)
_NARROWER = {
    "person": words("man woman boy girl child"),
    "child": words("boy girl"),
    "car": words("sedan suv taxi hatchback"),
    "vehicle": words("car truck bus van airplane helicopter motorcycle"),
    "blue": words("navy"),
    "red": words("crimson scarlet maroon"),
    "gun": words("pistol handgun revolver rifle"),
    "lamp": words("streetlight streetlamp"),
    "defect": words("damage crack scratch dent chip tear"),
    "dog": words("puppy"),
    "cat": words("kitten"),
    "building": words("house tower"),
}
_CLOSE_COLOURS = _groups(
    "gray grey silver, yellow gold golden amber blond blonde, brown tan beige cream, blue navy "
    "cyan teal turquoise, pink magenta, red maroon crimson scarlet"
)


@lru_cache(maxsize=2**14)
def meanings(word: str) -> frozenset[str]:
    """A word's base forms, and the first word of each group of synonyms that they are in."""
    forms = base_forms(word)
    listed = [form for form in forms if form in _SYNONYMS]
    if not listed and len(word) > 5:
        listed = [one for one in _SYNONYMS if one[0] == word[0] and is_misspelling(one, word)]
    return forms | {_SYNONYMS[form] for form in listed}


@lru_cache(maxsize=2**16)
def same(one: str, other: str) -> bool:
    """Whether two words mean the same, allowing for inflection and a slip of the pen."""
    if not meanings(one).isdisjoint(meanings(other)):
        return True
    return is_misspelling(one, other) or is_misspelling(one.rstrip("s"), other.rstrip("s"))


def satisfies(said: str, wanted: str) -> bool:
    """Whether a word is the one wanted or names a kind of it: a woman is a person."""
    narrower = (_NARROWER[base] for base in meanings(wanted) if base in _NARROWER)
    return same(said, wanted) or any(not meanings(said).isdisjoint(kinds) for kinds in narrower)


def is_close(one: str, other: str) -> bool:
    """Whether two words are too alike for one to rule the other out, as grey and silver are."""
    return same(one, other) or _CLOSE_COLOURS.get(one, one) == _CLOSE_COLOURS.get(other, other)


def among(word: str, others: Iterable[str]) -> bool:
    """Whether the word means the same as any of the others."""
    return any(same(word, other) for other in others)


def is_in(word: str, vocabulary: frozenset[str]) -> bool:
    """Whether the word, or its base form, is in one of the sets above."""
    return not base_forms(word).isdisjoint(vocabulary)


def is_content(token: str) -> bool:
    """Whether a token could be part of an answer: not a mark, and not a function word."""
    return token[-1].isalnum() and token not in FUNCTION_WORDS


def content(tokens: Iterable[str]) -> list[str]:
    """The tokens that say something: content words that do more than frame the answer."""
    return [token for token in tokens if is_content(token) and not is_in(token, FRAMING)]
