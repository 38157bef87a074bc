"""A run on local processes and on a Dask cluster."""

import pytest

from snellen.core.context import Context
from snellen.core.source import Source
from snellen.core.workers import Workers
from snellen.formats.journal import Journal
from snellen.runners.vlm.requests import ImageQuestion
from snellen.runners.vlm.run import answer_all
from tests.runners.vlm.parts import Ruler, write_benchmark

WIDTHS = {str(number): str(30 + number) for number in range(24)}


@pytest.fixture
def run(tmp_path):
    write_benchmark(tmp_path, count=len(WIDTHS))
    requests = [
        ImageQuestion(n, "?", Source.of(tmp_path / f"images/RS/{n}.png", "")) for n in WIDTHS
    ]

    def call(workers):
        ruler = Ruler(tmp_path / "loads")
        outcomes = answer_all(ruler, requests, Journal(None, {}), Context(workers=workers))
        return {key: one.text for key, one in outcomes.items()}, ruler.log.read_text().split()

    return call


def test_each_process_loads_the_model_once(run):
    answers, loads = run(Workers(jobs=2))
    assert answers == WIDTHS
    assert len(loads) == len(set(loads)) <= 2


def test_cluster_that_loses_a_worker_gives_the_local_result(run, cluster):
    with cluster.losing_a_worker():
        answers, loads = run(Workers(scheduler=cluster.address))
    assert answers == WIDTHS
    assert len(loads) == len(set(loads)) <= 2
