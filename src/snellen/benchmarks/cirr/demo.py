"""A synthetic split in CIRR's files."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from snellen.benchmarks.cirr.annotations import CirrOptions, read_split
from snellen.benchmarks.cirr.submission import rank_both, submission
from snellen.core.context import Context
from snellen.core.hooks import DemoFiles
from snellen.core.source import Source
from snellen.engines.retrieval.synthetic import SET_SIZE, ShapeWorld, write_demo_file


def write_demo(folder: Path, seed: int) -> DemoFiles:
    """Write the annotations with and without labels, and each model's two files."""
    world = ShapeWorld(seed)
    places = (divmod(place, SET_SIZE) for place in range(len(world.scenes)))
    names = [f"dev-{number}-{member // 2}-img{member % 2}" for number, member in places]
    queries = [_query(world, names, number) for number in range(len(world.pairs))]
    paths = {name: f"./dev/{name}.png" for name in names}
    for root, hidden in (("cirr", ()), ("public", ("target_hard", "target_soft"))):
        write_demo_file(folder / root / "captions/cap.rc2.val.json", queries, hidden)
        write_demo_file(folder / root / "image_splits/split.rc2.val.json", paths)
    split = read_split(Source.of(folder / "public", "truth"), CirrOptions(), labels=False)
    arrays = {"pair_ids": list(split.pairs), "image_names": names, "gallery": world.gallery}
    models = {}
    for model, query in world.models():
        rankings = rank_both(Source.of(arrays | {"query": query}, model), split, Context())
        models[model] = [
            write_demo_file(folder / f"{model}_{metric}.json", submission(split, metric, lists))
            for metric, lists in rankings.items()
        ]
    stems = [f"dev/{name}" for name in names]
    return world.demo_files(folder, folder / "cirr", folder / "public", models, stems)


def _query(world: ShapeWorld, names: Sequence[str], number: int) -> dict[str, object]:
    start, end = world.pairs[number]
    members = range(start - start % SET_SIZE, len(names))[:SET_SIZE]
    soft = {names[end]: 1.0}
    if number % 9 == 0:
        alike = [one for one in members if world.scenes[one].colour == world.scenes[end].colour]
        soft |= {names[one]: 0.5 for one in alike if one not in (start, end)}
    return {
        "pairid": 1000 + 3 * number,
        "reference": names[start],
        "target_hard": names[end],
        "target_soft": soft,
        "caption": world.caption(start, end),
        "img_set": {"id": start // SET_SIZE, "members": [names[one] for one in members]},
    }
