import os
import subprocess
import sys
from functools import partial

import pytest

from snellen.core.errors import InputError, UnfinishedError, counted
from snellen.core.workers import Workers, once_per_process
from tests.cluster import start_cluster


@pytest.mark.parametrize("jobs", [None, 1, 2])
def test_results_come_in_order(jobs):
    assert list(Workers(jobs).map(abs, range(0, -20, -1))) == list(range(20))


def test_items_are_read_only_a_little_ahead():
    items = iter(range(10_000))
    assert next(Workers().map(abs, items)) == 0
    assert next(items) <= 2 * Workers().count + 1


def test_a_process_that_dies_is_an_unfinished_run():
    with pytest.raises(UnfinishedError, match="a worker process died"):
        list(Workers(2).map(os._exit, [1]))


def test_no_jobs_is_refused():
    with pytest.raises(InputError, match="--jobs"):
        Workers(0)


def test_a_model_loads_once():
    assert once_per_process("key", object) is once_per_process("key", object)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_forks_do_their_share_and_a_failed_one_is_done_again():
    script = """
import os
from snellen.core import forks
home = os.getpid()
def job(n):
    if n == 2 and os.getpid() != home:
        os._exit(1)
    return n, os.getpid() == home
print(forks.forked_map(job, [0, 1]))
forks.allow()
print(forks.forked_map(job, [0, 1, 2]))
"""
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert out.splitlines() == ["[(0, True), (1, True)]", "[(0, True), (1, False), (2, True)]"]


def test_work_on_every_core_comes_back_in_order():
    script = """
from snellen.core import forks
from snellen.core.workers import on_every_core
print(on_every_core(abs, range(0, -5, -1)))
forks.allow()
print(on_every_core(abs, range(0, -5, -1)))
try:
    on_every_core(int, ["1", "first", "second", "third"])
except ValueError as error:
    print(str(error)[-7:])
"""
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert out.splitlines() == ["[0, 1, 2, 3, 4]"] * 2 + ["'first'"]


@pytest.mark.parametrize(
    ("program", "module", "words"),
    [
        ("dask_scheduler", "raise ModuleNotFoundError", "the scheduler has no snellen"),
        ("dask_worker", "__version__ = '0.0.1'", "a worker has snellen 0.0.1"),
    ],
)
def test_a_cluster_without_this_snellen_is_refused(tmp_path, program, module, words):
    (tmp_path / "snellen.py").write_text(module)
    with (
        start_cluster(tmp_path, {program: tmp_path}) as cluster,
        pytest.raises(InputError, match=words),
    ):
        list(Workers(scheduler=cluster.address).map(partial(counted, noun="task"), [1, 2]))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_forks_take_the_work_that_waits_and_what_one_drops_is_done_again():
    script = """
import os
import numpy as np
from snellen.core import forks
home, (waiting, signal) = os.getpid(), os.pipe()
def job(n):
    if n == 255 and os.getpid() != home:  # the last ticket
        os.write(signal, b".")
        if dies:
            os._exit(1)
    return np.full(3, n), os.getpid() == home
for dies in (False, True):
    with forks.started(job, range(300), 1) as finish:
        os.read(waiting, 1)
        arrays, here = zip(*finish())
    arrays[0][0] += 1
    print(np.sum(arrays), np.all(np.diff(arrays, axis=0) >= 0), set(here))
"""
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert out.splitlines() == ["134551 True {False}", "134551 True {True}"]  # 3 × 44,850 + 1
