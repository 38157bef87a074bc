"""What the retrieval benchmarks share: one model's lists, from files, embeddings or batches."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import ClassVar, TypeVar

from snellen.core.benchmark import Benchmark
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, some
from snellen.core.evidence import Evidence
from snellen.core.hooks import OptionsT
from snellen.core.source import Source
from snellen.core.views import Gallery
from snellen.engines.retrieval.batches import Collected, Listed, join_batches, split_batch
from snellen.engines.retrieval.diagnosis import Failures, Wording
from snellen.engines.retrieval.embeddings import check_embeddings, is_embeddings
from snellen.engines.retrieval.lists import read_lists
from snellen.engines.retrieval.records import Images, QuerySplit, Rankings
from snellen.formats.tree import is_tree, open_tree

SplitT = TypeVar("SplitT", bound=QuerySplit)

_SUFFIXES = (".json", ".json.gz", ".jsonl", ".npz")


class RetrievalBenchmark(Benchmark[OptionsT, SplitT, Rankings]):
    """A subclass reads its annotations and its file of lists, and gives each query its credit."""

    scale = 100.0
    searches: ClassVar[Sequence[str]]  # the keys of a split's searches, in order
    one_model: ClassVar[str]  # for messages: the files that one model may give
    batch_forms: ClassVar[str]  # for messages: how a batch of lists may look
    wording: ClassVar[Wording]

    @abstractmethod
    def read_split(self, source: Source, options: OptionsT, *, labels: bool) -> SplitT:
        """Read a split. Without `labels`, nothing that a hidden split withholds is looked at."""

    @abstractmethod
    def read_file(
        self, source: Source, split: SplitT, options: OptionsT, context: Context
    ) -> Rankings:
        """Read one file of lists, or the object that it would hold."""

    @abstractmethod
    def rank(self, source: Source, split: SplitT, context: Context) -> Rankings:
        """Make the lists from embeddings."""

    @abstractmethod
    def split_lists(self, batch: Mapping[str, object], split: SplitT) -> Listed:
        """Take a batch of lists apart."""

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
                        check_embeddings(source, split.searches[self.searches[0]], context)
                    else:
                        self._read(source, split, options, context)

    def split_batch(
        self, batch: object, truth: SplitT, options: OptionsT
    ) -> Iterable[tuple[str, object]]:
        lists = partial(self.split_lists, split=truth)
        return split_batch(batch, self.searches, lists, self.batch_forms)

    def join_batches(self, records: Mapping[str, object]) -> Sequence[Source]:
        return join_batches(records, self.searches)

    def galleries(self, evidence: Evidence, limit: int) -> Iterable[Gallery]:
        return Failures(evidence, self.wording).galleries(limit)

    def _read_model(
        self, parts: Iterable[Source], split: SplitT, options: OptionsT, context: Context
    ) -> Rankings:
        rankings: dict[str, Images] = {}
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
            return {key: read_lists(source, lists, split.searches[key], context)}
        if is_embeddings(source):
            return self.rank(source, split, context)
        return self.read_file(source, split, options, context)

    def _parts(self, sources: Sequence[Source]) -> Iterator[Source]:
        """Open up folders, zips, and a loaded list of the files' contents."""
        for source in sources:
            value = source.value
            if isinstance(value, list | tuple) and 0 < len(value) <= len(self.searches):
                yield from (Source.of(part, f"predictions {n}") for n, part in enumerate(value, 1))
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
