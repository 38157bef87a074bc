import pytest

import snellen
from snellen.api.registry import find_benchmark


@pytest.fixture(scope="session")
def demo_of(tmp_path_factory):
    """A benchmark's demo files, and the saved results of its two models."""
    made = {}

    def demo(name):
        if name not in made:
            folder = tmp_path_factory.mktemp(name)
            files = find_benchmark(name).demo(folder, 0)
            saved = [folder / f"{model}.result" for model in files.models]
            for path, (model, paths) in zip(saved, files.models.items(), strict=True):
                snellen.score(name, files.truth, paths, name=model, **files.options).save(path)
            made[name] = files, saved
        return made[name]

    return demo


@pytest.fixture
def saved(demo_of):
    """The saved results of CIRR's baseline and improved demo models."""
    return demo_of("cirr")[1]
