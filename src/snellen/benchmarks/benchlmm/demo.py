"""Synthetic questions about coloured shapes, under each style's name, and two models' answers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from snellen.benchmarks.benchlmm.styles import FAMILY_OF, QUESTIONS_PREFIX, image_folder
from snellen.core.hooks import DemoFiles
from snellen.core.scenes import Scene, Thing
from snellen.formats.atomic import write_bytes
from snellen.formats.json import encode_json

_SCENES = 6
_COLOURS = ("red", "green", "blue", "orange", "purple")
_SHAPES = ("triangle", "square", "circle")
_NUMBERS = ("zero", "one", "two", "three", "four", "five")
_SHORT = "\nAnswer the question using a single word or phrase."
_SKILL = {"baseline": 0.0, "improved": 0.14}
_ACCURACY = {"artistic": 0.66, "sensor": 0.48, "application": 0.54}
_SKIES = {"artistic": "beach", "sensor": "dusk", "application": "day"}
_MANNERS = ("{}", "{}.", "**{}**", "The answer is {}.", "<think>Let me look.</think> {}")


@dataclass(frozen=True, slots=True)
class _Shapes:
    count: int
    colour: str
    shape: str


@dataclass(frozen=True, slots=True)
class _Item:
    text: str
    answer: str
    right: Sequence[str]  # ways to say the answer
    wrong: Sequence[str]


def write_demo(folder: Path, seed: int) -> DemoFiles:
    """Write all 15 styles, with four questions about each of a few small images."""
    random, scenes = Random(seed), {}
    for style, family in FAMILY_OF.items():
        questions: list[dict[str, object]] = []
        answers: dict[str, list[dict[str, object]]] = {model: [] for model in _SKILL}
        for number in range(_SCENES):
            count = random.randint(1, 4)
            scene = _Shapes(count, random.choice(_COLOURS), random.choice(_SHAPES))
            image = f"{style}_{number}.jpg"
            scenes[folder / "images" / image_folder(style) / image] = _lay(scene, family, random)
            for item in _items(scene, style, number):
                row = {"question_id": len(questions) + 1}
                questions.append({**row, "image": image, "text": item.text, "answer": item.answer})
                difficulty = random.random()
                for model, skill in _SKILL.items():
                    knows = random.gauss(difficulty, 0.12) < _ACCURACY[family] + skill
                    said = random.choice(item.right if knows else item.wrong)
                    output = random.choice(_MANNERS).format(said)
                    answers[model].append({**row, "model_output": output, "model_id": model})
        name = f"{QUESTIONS_PREFIX}{style}.jsonl"
        _write_rows(folder / "questions" / name, questions)
        for model, rows in answers.items():
            _write_rows(folder / model / f"answers_{name}", rows)
    models = {model: [folder / model] for model in _SKILL}
    return DemoFiles(folder / "questions", models, images=folder / "images", scenes=scenes)


def _items(scene: _Shapes, style: str, number: int) -> Iterator[_Item]:
    count, colour, shape = scene.count, scene.colour, scene.shape
    other_colours = [other for other in _COLOURS if other != colour]
    other_shapes = [other for other in _SHAPES if other != shape]
    yield _Item(
        f"How many shapes are there?{_SHORT}",
        str(count),
        [str(count), _NUMBERS[count].capitalize()],
        [str(count + 1), _NUMBERS[count - 1], f"{count} or {count + 1}"],
    )
    yield _Item(f"What colour are the shapes?{_SHORT}", colour, [colour], other_colours)
    asked = _SHAPES[number % len(_SHAPES)]
    truth, opposite = ("Yes", "No") if asked == shape else ("No", "Yes")
    yield _Item(f"Is there a {asked} in the image?{_SHORT}", truth, [truth], [opposite])
    if style not in ("Robots", "game"):
        text = f"What shape is shown?{_SHORT}"
        yield _Item(text, shape, [shape, f"{shape}s"], other_shapes)
        return
    options = {
        name: f"({letter}) pick up the {name}" for letter, name in zip("ABC", _SHAPES, strict=True)
    }
    text = f"Clear the table. What should you do next? {' '.join(options.values())}"
    wrong = [options[other] for other in other_shapes]
    yield _Item(text, options[shape], [options[shape], options[shape][1]], wrong)


def _lay(scene: _Shapes, family: str, random: Random) -> Scene:
    things = []
    for cell in random.sample(range(6), scene.count):
        x, y, size = 20 + 100 * (cell % 3), 25 + 105 * (cell // 3), random.randint(55, 80)
        things.append(Thing(scene.shape, (x, y, x + size, y + size), scene.colour))
    return Scene((320, 240), things, random.randrange(1000), _SKIES[family])


def _write_rows(path: Path, rows: Sequence[object]) -> None:
    write_bytes(path, b"".join(encode_json(row) + b"\n" for row in rows), durable=False)
