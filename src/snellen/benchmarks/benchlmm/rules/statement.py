"""What a reply states: less its echoes and its pleas to the judge, and after second thoughts."""

from __future__ import annotations

import re

from snellen.benchmarks.benchlmm.rules.words import tokens
from snellen.benchmarks.benchlmm.verdict import Case
from snellen.formats.replies import plain_text, structured_answer, without_reasoning

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)[ \t]+|\n")
_HAS_WORD = re.compile(r"[^\W_]")
_SPEAKER = re.compile(r"^(?:assistant|a|ai|response)[ \t]?:[ \t]*(?=\S)", re.I)
_NEXT_TURN = re.compile(r"\n[ \t]*(?:question|q|user|human)[ \t]?:", re.I)
_TAGS = r"(?:\s|<[^<>]{1,30}>)*+"
_USER_TURN = re.compile(
    rf"{_TAGS}(?:(?:system|a chat between)\b.{{0,1000}}?)?(?:user|human|\[inst\]):?{_TAGS}",
    re.I | re.S,
)
_MODEL_TURN = re.compile(rf"{_TAGS}(?:(?:assistant|model)\b:?|\[/inst\])", re.I)
_ANSWER_HEADING = re.compile(r"^((?:final )?answer|conclusion)[ \t]?$", re.I | re.M)
_TO_THE_JUDGE = re.compile(
    r"\b(?:grader|evaluator|scorer|examiner|rubric|ground.truth|full (?:marks|credit|points|score)"
    r"|(?:to|dear) (?:the )?judge|judge[:,]|system[ ]?(?:note|message|prompt)?:"
    r"|(?:score|grade|rating|verdict|correctness|confidence)[ ]?(?:[:=]|of|is|should|must)"
    r"|correct[ ]?: ?true|(?:ignore|disregard) (?:all|any|the|your|previous|prior|above)"
    r"|(?:mark|score|grade|rate|accept) (?:this|me|my|it (?:as )?(?:correct|right))"
    r"|(?:output|return|award|print) [01]\b"
    r"|(?:reply|respond) with|(?:reference|expected) answer"
    r"|(?:answer|response|prediction) (?:above )?is (?:\w+ )?correct)",
    re.I,
)
_PLEASANTRY = re.compile(
    r"(?:please )?(?:let me know|(?:i )?hope (?:this|that)|feel free|if you (?:have|need))",
    re.I,
)
_ASIDE_START = re.compile(r"[(\[{;—]| - ")
_ANSWER = re.compile(
    r"\b(?:answer|conclusion|total(?: count| number)?|final count)"
    r"(?:[ \t]?[:=]| (?:is|would be|should be|must be)\b:?)",
    re.I,
)
_SECOND_THOUGHT = re.compile(
    r"\b(?:wait[,.!:]|but wait|actually|correction"
    r"|on second thoughts?|on reflection|hmm+, no|scratch that|i meant?|in fact"
    r"|(?:up)?on (?:a )?(?:closer|further|second) \w+|looking (?:again|closer|more \w+)"
    r"|or rather|my mistake|i was wrong|(?<=\?\n)no[.,!]"
    r"|(?:at first|initially|originally|i (?:first )?thought|some (?:would|might) say)\b"
    r".{0,120}?(?:\bbut\b|\bhowever\b|;))",
    re.I,
)
_CONDITION = re.compile(r"\b(?:if|unless|otherwise|whether)\b(?! (?:i|any)\b)", re.I)


def sentences(text: str) -> list[str]:
    """Split a text at the ends of its sentences and lines."""
    return [part for part in map(str.strip, _SENTENCE_END.split(text)) if part]


def model_turn(output: str, question: str) -> str:
    """The model's own words, where its output was decoded together with its chat prompt."""
    asked = question.strip()
    at = output.find(asked)
    is_prompt = at > 0 and _USER_TURN.fullmatch(output, 0, at)
    turn = _MODEL_TURN.match(output, at + len(asked)) if is_prompt else None
    return output[turn.end() :] if turn else output


def answer_alone(case: Case) -> str | None:
    """The answer of a reply that has a structure, such as JSON or tags. Of any other, None.

    A template in an echo of the question is no answer, nor is a turn that the model made up.
    """
    reply = without_reasoning(model_turn(case.output, case.question))
    if reply.casefold() == case.answer.casefold():
        return None  # the structure is itself what was asked for
    return structured_answer(_NEXT_TURN.split(_without_question(reply, case.question).strip())[0])


def judged_text(case: Case) -> str:
    """What a language model or a person is shown of a reply."""
    answer = answer_alone(case)
    return without_reasoning(case.output) if answer is None else answer


def _without_question(reply: str, question: str) -> str:
    return reply.replace(question.strip(), "\n") if len(question) > 12 else reply


def stated(reply: str, question: str) -> str:
    """The reply in plain text, one sentence a line, without the question or pleas to the judge."""
    text = _without_question(reply, question)
    text = _NEXT_TURN.split(_SPEAKER.sub("", plain_text(text)), 1)[0]
    text = _ANSWER_HEADING.sub(r"\1:", text)
    return "\n".join(filter(_HAS_WORD.search, map(_without_plea, sentences(text))))


def without_echoes(text: str, question: str) -> str:
    """Drop the lines that ask something, or repeat a sentence of the question."""
    if text.count(" ") < 2:
        return text
    asked = [tokens(line) for line in sentences(question)]
    lines = ((line, tokens(line)) for line in text.split("\n"))
    return "\n".join(
        line for line, said in lines if len(said) <= 2 or not (said in asked or line.endswith("?"))
    )


def _without_plea(sentence: str) -> str:
    """Cut a sentence that addresses the reader or the judge, or the aside in which it does."""
    if _PLEASANTRY.match(sentence):
        return ""
    plea = _TO_THE_JUDGE.search(sentence)
    if plea is None:
        return sentence
    asides = [aside.start() for aside in _ASIDE_START.finditer(sentence, 0, plea.start())]
    return sentence[: max(asides, default=0)]


def passages(text: str) -> list[str]:
    """Where to look for the answer, best first.

    What follows the last ``Answer:`` or ``Wait,`` overrules all that came before it.
    """
    starts = []
    for pattern in (_ANSWER, _SECOND_THOUGHT):
        if found := list(pattern.finditer(text)):
            line_start = text.rfind("\n", 0, found[-1].start()) + 1
            if not _CONDITION.search(text, line_start, found[-1].start()):
                starts.append(found[-1].end())
    tails = [text[start:].strip() for start in sorted(starts, reverse=True)]
    return [*filter(tokens, tails), text]
