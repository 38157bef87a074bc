"""What the retrieval benchmarks share: one model's lists, from files, embeddings or batches."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from snellen.core.benchmark import Benchmark
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, some
from snellen.core.evidence import Evidence
from snellen.core.hooks import OptionsT
from snellen.core.inspection import Inspection
from snellen.core.signature import fingerprint
from snellen.core.source import Source
from snellen.core.views import Diagnosis
from snellen.engines.retrieval.batches import Collected, Listed, join_batches, split_batch
from snellen.engines.retrieval.diagnosis import ONE_ANSWER, Failures, Wording
from snellen.engines.retrieval.embeddings import check_embeddings, is_embeddings, rank_embeddings
from snellen.engines.retrieval.lists import read_lists
from snellen.engines.retrieval.records import QuerySplit, RankedLists, Rankings, Search
from snellen.formats.files import GZIP_MAGIC, ZIP_MAGICS, open_raw
from snellen.formats.tree import is_tree, open_tree

SplitT = TypeVar("SplitT", bound=QuerySplit)

_LENGTHS = {"short (up to 7 words)": 0, "medium (8 to 12 words)": 8, "long (13 words or more)": 13}
_SUFFIXES = (".json", ".json.gz", ".jsonl", ".npz")


class RetrievalBenchmark(Benchmark[OptionsT, SplitT, Rankings]):
    """A subclass reads its annotations and its file of lists, and gives each query its credit."""

    scale = 100.0
    cluster_noun = "reference image"
    searches: ClassVar[Sequence[str]]  # the keys of a split's searches, in order
    one_model: ClassVar[str]  # for messages: the files that one model may give
    batch_forms: ClassVar[str]  # for messages: how a batch of lists may look
    truth_start: ClassVar[re.Pattern[str]]  # found near the start of such a file
    predictions_start: ClassVar[re.Pattern[str]]
    wording: ClassVar[Wording] = ONE_ANSWER
    file_holds: ClassVar[type] = Mapping  # a list of these is several files' contents
    has_upload_form: ClassVar[bool] = True  # whether an official server takes these files

    @abstractmethod
    def read_split(self, source: Source, options: OptionsT, *, labels: bool) -> SplitT:
        """Read a split. Without `labels`, nothing that a hidden split withholds is looked at."""

    @abstractmethod
    def read_file(
        self, source: Source, split: SplitT, options: OptionsT, context: Context
    ) -> Rankings:
        """Read one file of lists, or the object that it would hold."""

    def split_lists(self, batch: Mapping[str, Any], split: SplitT) -> Listed:
        """Take a batch of lists apart. Where there are several searches, ids are ``search/id``."""
        for key, names in batch.items():
            search, _, own = str(key).partition("/")
            yield (search, own, names) if self.searches[1:] else (self.searches[0], key, names)

    def embedded(self, source: Source, split: SplitT) -> Mapping[str, Search]:
        """The searches that a file of embeddings is for."""
        return {self.searches[0]: split.searches[self.searches[0]]}

    def rank(self, source: Source, split: SplitT, context: Context) -> Rankings:
        """Make the lists from embeddings."""
        searches = self.embedded(source, split)
        context = _for_each(searches, context)
        return {
            key: rank_embeddings(source, one, context).nearest() for key, one in searches.items()
        }

    def read_truth(self, source: Source, options: OptionsT, context: Context) -> SplitT:
        split = self.read_split(source, options, labels=True)
        if not split.labelled:  # it is refused once the lists' own faults have been given
            context.warn("no_labels", f"{split.source} has no labels, so nothing can be scored.")
        return split

    def read_predictions(
        self, sources: Sequence[Source], truth: SplitT, options: OptionsT, context: Context
    ) -> Rankings:
        rankings = self._read_model(self._parts(sources), truth, options, context)
        if not truth.labelled:
            problem = f"has no labels, so {truth.name} cannot be scored here; the lists are sound"
            fix = "upload them to a server that holds the labels, or score --split val"
            raise InputError(truth.source, "", problem, fix, code="no_labels")
        return rankings

    def check(
        self, public: Source, sources: Sequence[Source], options: OptionsT, context: Context
    ) -> None:
        """Check each file by itself. They may be of several models, unless they are one upload."""
        split, parts = self.read_split(public, options, labels=False), list(self._parts(sources))
        if len(parts) > 1 and sources[0].upload:
            self._read_model(parts, split, options, context)
            return
        with Faults() as faults:
            for source in parts:
                with faults.catching():
                    if is_embeddings(source):
                        for search in (searches := self.embedded(source, split)).values():
                            check_embeddings(source, search, _for_each(searches, context))
                    else:
                        self._read(source, split, options, context)
        if self.has_upload_form:
            self._warn_of_packing(sources, context)

    def split_batch(
        self, batch: object, truth: SplitT, options: OptionsT
    ) -> Iterable[tuple[str, object]]:
        lists = partial(self.split_lists, split=truth)
        return split_batch(batch, list(truth.searches), lists, self.batch_forms)

    def join_batches(self, records: Mapping[str, object]) -> Sequence[Source]:
        return join_batches(records, self.searches)

    def coverage(self, truth: SplitT, predictions: Rankings) -> float:
        """A set of lists is always whole. Searches of one part share their queries."""
        sizes = {search.part: len(search.queries) for search in truth.searches.values()}
        answered = {truth.searches[key].part for key in predictions}
        return sum(sizes[part] for part in answered) / sum(sizes.values())

    def labels_fingerprint(self, truth: Source, options: OptionsT) -> str | None:
        """A captions file has its gallery beside it. The gallery's order counts: it breaks ties."""
        if is_tree(truth):
            return None
        searches = self.read_split(truth, options, labels=False).searches.values()
        return fingerprint([list(one.gallery) for one in searches])

    def recognise(self, head: str) -> Literal["truth", "predictions"] | None:
        if self.predictions_start.search(head):
            return "predictions"
        return "truth" if self.truth_start.search(head) else None

    def diagnose(self, evidence: Evidence, options: OptionsT) -> Diagnosis:
        return Failures(evidence, self.wording).with_fixes()

    def groups(self, evidence: Evidence) -> Mapping[str, NDArray[Any]]:
        length = np.digitize(evidence.samples["words"], list(_LENGTHS.values())) - 1
        return {"caption_length": np.array(list(_LENGTHS))[length]}

    def sample_rows(self, evidence: Evidence) -> Iterable[Mapping[str, object]]:
        return Failures(evidence, self.wording).rows()

    def inspection(self, evidence: Evidence) -> Inspection:
        return Failures(evidence, self.wording).inspection()

    def _warn_of_packing(self, sources: Sequence[Source], context: Context) -> None:
        """An official form takes bare JSON. Snellen's own server unpacks what it is sent."""
        for source in sources:
            for file in self._parts([source]) if source.is_folder else [source]:
                if file.is_loaded or file.upload or is_embeddings(file):
                    continue
                if _is_compressed(file):
                    message = (
                        f"{file} is compressed, so it cannot be uploaded as it is: "
                        f"{self.title}'s official server takes a bare JSON file. Unpack it first."
                    )
                    context.warn("compressed_upload", message)

    def _read_model(
        self, parts: Iterable[Source], split: SplitT, options: OptionsT, context: Context
    ) -> Rankings:
        rankings: dict[str, RankedLists] = {}
        origins: dict[str, Source] = {}
        with Faults() as faults:
            for source in parts:
                with faults.catching():
                    for key, ranked in self._read(source, split, options, context).items():
                        if (first := origins.setdefault(key, source)) is not source:
                            problem = f"holds {key} lists, and so does {first}"
                            raise self._two_models(source, problem)
                        rankings[key] = ranked
        return {key: rankings[key] for key in self.searches if key in rankings}

    def _two_models(self, source: Source, problem: str) -> InputError:
        return InputError(source, "", problem, f"give {self.one_model}", code="ambiguous")

    def _read(self, source: Source, split: SplitT, options: OptionsT, context: Context) -> Rankings:
        if isinstance(source.value, Collected):
            key, lists = source.value.search, source.value.lists
            key = key if lists else next(iter(split.searches))  # nothing has been collected
            return {key: read_lists(source, lists, split.searches[key], context)}
        if is_embeddings(source):
            return self.rank(source, split, context)
        return self.read_file(source, split, options, context)

    def _parts(self, sources: Sequence[Source]) -> Iterator[Source]:
        """Open up folders, zips, and a loaded list of the files' contents."""
        for source in sources:
            items = source.value if isinstance(source.value, list | tuple) else ()
            parts = [
                Source.of(part, f"predictions {number}")
                for number, part in enumerate(items if len(items) <= len(self.searches) else (), 1)
            ]
            if any(isinstance(one.value, self.file_holds) or is_embeddings(one) for one in parts):
                yield from parts
            elif is_tree(source) and not is_embeddings(source):
                yield from self._members(source)
            else:
                yield source

    def _members(self, source: Source) -> list[Source]:
        with open_tree(source) as tree:
            names = [name for name in tree.list(2) if name.lower().endswith(_SUFFIXES)]
            if len(names) > len(self.searches):
                problem = f"holds several files that could be predictions: {some(names, 8)}"
                raise self._two_models(source, problem)
            return list(map(tree.file, names)) or [tree.only([], "a submission or embeddings")]


def _for_each(searches: Mapping[str, Search], context: Context) -> Context:
    """In a file for several searches, each finds the others' rows, which are no cause to warn."""
    return context if len(searches) == 1 else Context(progress=context.progress)


def _is_compressed(file: Source) -> bool:
    with open_raw(file) as stream:
        return stream.read(4).startswith((GZIP_MAGIC, *ZIP_MAGICS))
