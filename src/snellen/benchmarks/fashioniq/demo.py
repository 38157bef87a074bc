"""A synthetic split in FashionIQ's files. Its three categories search the same pictures."""

from __future__ import annotations

from pathlib import Path

from snellen.benchmarks.fashioniq.files import CATEGORIES
from snellen.core.hooks import DemoFiles
from snellen.engines.retrieval.synthetic import ShapeWorld, write_demo_file


def write_demo(folder: Path, seed: int) -> DemoFiles:
    """Write the annotations with and without labels, and each model's three files."""
    world = ShapeWorld(seed)
    names = [f"B{place:09}" for place in range(len(world.scenes))]
    asked = [
        {"target": names[b], "candidate": names[a], "captions": [world.caption(a, b), "same shape"]}
        for a, b in world.pairs
    ]
    ranked = world.rankings(names, depth=100, hardness=2)
    models: dict[str, list[Path]] = {}
    for at, key in enumerate(CATEGORIES):
        for root, hidden in (("fashioniq", ()), ("public", ("target",))):
            write_demo_file(folder / root / f"captions/cap.{key}.val.json", asked[at::3], hidden)
            write_demo_file(folder / root / f"image_splits/split.{key}.val.json", names)
        for model, lists in ranked.items():
            rows = [one | {"ranking": own} for one, own in zip(asked, lists, strict=True)][at::3]
            path = write_demo_file(folder / f"{model}.{key}.val.pred.json", rows, ("target",))
            models.setdefault(model, []).append(path)
    return world.demo_files(folder, folder / "fashioniq", folder / "public", models, names)
