"""CIRCO's annotations, and its upload format: one object from each query's id to image ids."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from snellen.core.context import Context
from snellen.core.errors import InputError
from snellen.core.options import option
from snellen.core.source import Source
from snellen.engines.retrieval.annotations import QueryReader, SplitOptions, find_file
from snellen.engines.retrieval.embeddings import rank_embeddings
from snellen.engines.retrieval.lists import keyed_by_text, read_lists
from snellen.engines.retrieval.records import NumberedImages, Queries, QuerySplit, Rankings, Search
from snellen.formats.atomic import check_output
from snellen.formats.ids import composed, folded
from snellen.formats.json import read_json, write_json

LISTS = "ranking"
KS = (5, 10, 25, 50)
_GALLERY = 123_403  # COCO 2017's unlabelled images
_SHAPE = 'write one object: {"0": [50 image ids], "1": [...], ...}'


@dataclass(frozen=True)
class CircoOptions(SplitOptions):
    """CIRCO has one protocol."""

    protocol: Literal["official"] = option("official", "The scoring rules.", signed="never")


@dataclass(frozen=True, slots=True, eq=False)
class CircoSplit(QuerySplit):
    """A split, with the semantic aspects of each query's caption."""

    aspects: Sequence[Sequence[str]]


class _CircoQuery(msgspec.Struct):
    id: int | float | str
    reference_img_id: int | float | str
    relative_caption: str = ""


class _CircoAnswers(msgspec.Struct):
    target_img_id: int | float | str
    gt_img_ids: list[int | float | str]
    semantic_aspects: list[str] = []


def read_split(source: Source, options: CircoOptions, *, labels: bool) -> CircoSplit:
    """Read one file of annotations, or the split's file in the data set's folder."""
    name, file, others = find_file(source, options.split)
    reader, gallery = QueryReader(file, "CIRCO"), NumberedImages()
    asked = reader.typed(_CircoQuery)
    known = reader.typed(_CircoAnswers) if labels and reader.has("gt_img_ids") else []
    width = max((len(one.gt_img_ids) for one in known), default=0) + 1
    padded = [([one.target_img_id] * width + one.gt_img_ids)[-width:] for one in known]
    with reader.faults:
        ids = reader.ids((one.id for one in asked), "id")
        reference = reader.images(gallery, [one.reference_img_id for one in asked])[:, 0]
        answers = reader.images(gallery, [image for row in padded for image in row])
        for row, one in enumerate(known):
            if sorted(gallery.find(one.gt_img_ids)) != sorted(set(answers[row])):
                reader.fault(row, "needs distinct gt_img_ids, among them its target_img_id")
    gallery.update((str(image), image) for image in reference.tolist())
    search = Search(name, others, ids, gallery, KS[-1], needed=np.union1d(reference, answers))
    queries = Queries([one.relative_caption for one in asked], reference, answers)
    usual: dict[str, str] = {}  # so that "Negation " is the aspect negation, and not a new one
    for aspect, _ in Counter(x for one in known for x in one.semantic_aspects).most_common():
        usual.setdefault(folded(aspect), composed(aspect).strip())
    aspects = [sorted({usual[folded(x)] for x in one.semantic_aspects}) for one in known]
    return CircoSplit(file.name, name, {LISTS: search}, {LISTS: queries}, aspects)


def read_submission(
    source: Source, split: CircoSplit, options: CircoOptions, context: Context
) -> Rankings:
    """Read one file, or the object that it would hold."""
    given = keyed_by_text(source, read_json(source), _SHAPE)
    lists = read_lists(source, given, split.searches[LISTS], context)
    if lists.images.max() < _GALLERY <= np.median(split.queries[LISTS].reference):
        problem = f"every number is below {_GALLERY:,}, so they seem to be rows of the gallery"
        context.warn("positions_for_ids", f"{source}: {problem}, not COCO's image ids.")
    return {LISTS: lists}


def rank(source: Source, split: CircoSplit, context: Context) -> Rankings:
    """Rank the images that the embeddings hold, since no annotation lists the gallery."""
    ranker = rank_embeddings(source, split.searches[LISTS], context)
    if ranker.size != _GALLERY:
        sizes = f"{ranker.size:,} images, but CIRCO's published numbers rank {_GALLERY:,}"
        context.warn("other_gallery", f"{source} holds {sizes}. A smaller gallery scores higher.")
    return {LISTS: ranker.nearest()}


def write_upload(
    root: Source, embeddings: Source, folder: Path, options: CircoOptions, context: Context
) -> Mapping[str, Path]:
    """Rank embeddings, and write the file for CIRCO's server, which is named after them."""
    path = folder / f"{Path(embeddings.name).absolute().stem}_{LISTS}.json"
    check_output(path, [embeddings.name])
    split = read_split(root, options, labels=False)
    lists = rank(embeddings, split, context)[LISTS].images
    if lists.min() < 0:
        problem, fix = f"holds fewer than {KS[-1]} images", "embed the whole gallery"
        raise InputError(embeddings, "", problem, fix, code="missing_image")
    write_json(path, dict(zip(split.searches[LISTS].queries, lists.tolist(), strict=True)))
    return {LISTS: path}
