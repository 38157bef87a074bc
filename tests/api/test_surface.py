"""The public names are those that docs/python.md lists. None may go, once it is released."""

import inspect
import re
from dataclasses import fields

import pytest

import snellen
import snellen.compat
import snellen.grit
import snellen.plugin
from tests.paths import ROOT

PAGE = (ROOT / "docs" / "python.md").read_text()
SECTIONS = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", PAGE, re.M | re.S))
CLASSES = ["Result", "Comparison", "Decision", "Signoff", "PaperTable", "Run"]


def named(section, column):
    """The names that one column of a section's table sets in code."""
    rows = [line.split(" | ") for line in SECTIONS[section].splitlines() if line.startswith("| ")]
    return {name for row in rows for name in re.findall(r"`(\w+)[`(]", row[column])}


def test_the_package_has_exactly_the_listed_names():
    listed = named("Functions", 0) | named("Errors and warnings", 0)
    classes = {*CLASSES, "SnellenWarning", "__version__"}
    assert set(snellen.__all__) == listed | classes
    assert all(hasattr(snellen, name) for name in snellen.__all__)


def test_the_other_modules_have_exactly_the_listed_names():
    modules = (snellen.grit, snellen.plugin)
    public = {name for one in (*modules, snellen.compat) for name in one.__all__}
    assert public == named("Other modules", 1)
    for module in modules:
        assert {name for name in vars(module) if name[0] != "_"} == set(module.__all__)


@pytest.mark.parametrize("name", CLASSES)
def test_every_listed_member_exists(name):
    kind = getattr(snellen, name)
    listed = named(f"{name}s", 0)
    assert listed and listed <= {*dir(kind), *(field.name for field in fields(kind))}


def test_an_evaluator_has_only_its_four_methods():
    methods = {name for name, _ in inspect.getmembers(snellen.Evaluator) if name[0] != "_"}
    assert methods == {"update", "merge", "result", "reset"}
