"""What a submission is checked against, from a truth or from the public samples alone."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from snellen.benchmarks.grit import normal_maps
from snellen.benchmarks.grit.layout import ExamLayout
from snellen.benchmarks.grit.samples import Prompt, read_options, read_prompts
from snellen.benchmarks.grit.submission import Expected
from snellen.benchmarks.grit.truth import GritTruth
from snellen.formats.images import open_image


def of_truth(truth: GritTruth) -> dict[str, Expected]:
    """A normal map must have the size of the true one."""
    expected = {}
    for name, task in truth.tasks.items():
        sizes = map(normal_maps.size_of, task.answers) if name == "normal" else ()
        options = _options(task.ids, task.prompts, truth.options)
        expected[name] = Expected(task.ids, dict(zip(task.ids, sizes, strict=False)), options)
    return expected


def of_samples(layout: ExamLayout) -> dict[str, Expected]:
    """A normal map must have the size of its input image, where that has been downloaded."""
    expected = {}
    for name, file in layout.files.items():
        if prompts := read_prompts(file):
            ids = [prompt.example_id for prompt in prompts]
            stems = {prompt.options for prompt in prompts}
            lists = {s: names for s in stems if s and (names := read_options(layout, s))}
            sizes = _image_sizes(layout, prompts) if name == "normal" else {}
            expected[name] = Expected(ids, sizes, _options(ids, prompts, lists))
    return expected


def _options(
    ids: Sequence[str], prompts: Sequence[Prompt], lists: Mapping[str, Sequence[str]]
) -> dict[str, Collection[str]]:
    sets = {stem: frozenset(names) for stem, names in lists.items()}
    pairs = zip(ids, prompts, strict=True)
    return {key: sets[one.options] for key, one in pairs if one.options and one.options in sets}


def _image_sizes(layout: ExamLayout, prompts: Sequence[Prompt]) -> dict[str, tuple[int, int]]:
    sizes = {}
    for prompt in prompts:
        if file := layout.beside(f"images/{prompt.image_id}"):
            image = open_image(file, load=False)
            sizes[prompt.example_id] = (image.height, image.width)
    return sizes
