import pytest

import snellen
from snellen.benchmarks.grit import Grit
from tests.benchmarks.grit.records import GRIT


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    return Grit().demo(tmp_path_factory.mktemp("grit"), seed=0)


@pytest.fixture(scope="session")
def all_tasks():
    return snellen.score("grit", GRIT / "all_tasks", GRIT / "all_tasks" / "ablation.zip")
