"""A synthetic split in CIRCO's files. Any picture of the target's things is a right answer."""

from __future__ import annotations

from pathlib import Path

from snellen.core.hooks import DemoFiles
from snellen.engines.retrieval.synthetic import ShapeWorld, write_demo_file

_LABELS = ("target_img_id", "gt_img_ids", "semantic_aspects")


def write_demo(folder: Path, seed: int) -> DemoFiles:
    """Write the annotations with and without labels, and each model's file."""
    world = ShapeWorld(seed)
    ids = [200_000 + 7 * place for place in range(len(world.scenes))]
    queries = [
        {"id": number, "reference_img_id": ids[a], "relative_caption": world.caption(a, b)}
        | {"target_img_id": ids[b], "gt_img_ids": [ids[one] for one in world.alike(b)]}
        | {"semantic_aspects": world.changes(a, b)}
        for number, (a, b) in enumerate(world.pairs)
    ]
    truth = write_demo_file(folder / "annotations/val.json", queries)
    public = write_demo_file(folder / "public/val.json", queries, _LABELS)
    models = {
        model: [write_demo_file(folder / f"{model}.json", dict(enumerate(lists)))]
        for model, lists in world.rankings(ids, depth=50).items()
    }
    return world.demo_files(folder, truth, public, models, [f"{one:012}" for one in ids])
