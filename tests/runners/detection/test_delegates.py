import shutil
import subprocess

import pytest

from snellen.cli.tflite_flags import parse_flags
from snellen.core.context import Context
from tests.conftest import unavailable

# A real external delegate that takes no nodes. It logs how many the graph has when its turn comes.
SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Context { size_t tensors; int (*plan)(struct Context *, int **); } Context;
typedef struct Delegate Delegate;
struct Delegate { char *log; int (*prepare)(Context *, Delegate *); void *rest[8]; };

static int prepare(Context *context, Delegate *self) {
    int *nodes;
    FILE *log = fopen(self->log, "w");
    if (!log || context->plan(context, &nodes)) return 1;
    fprintf(log, "%d", nodes[0]);
    return fclose(log);
}

Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count,
                                        void (*report)(const char *)) {
    if (count != 1 || strcmp(keys[0], "log")) { report("needs a log"); return NULL; }
    Delegate *self = calloc(1, sizeof *self);
    self->log = strdup(values[0]);
    self->prepare = prepare;
    return self;
}

void tflite_plugin_destroy_delegate(Delegate *self) { if (self) free(self->log); free(self); }
"""
ALL_NODES = 10  # a cast, a mean, and two for each of four outputs


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    if not shutil.which("cc"):
        unavailable("needs a C compiler")
    path = tmp_path_factory.mktemp("delegate") / "libcount.so"
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", path]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    return path


@pytest.mark.parametrize(
    ("flags", "order"),
    [
        ("", "xnnpack"),
        ("--use_xnnpack=false", ""),
        ("--external_delegate_path=a.so", "a.so xnnpack"),
        ("--external_delegate_path=a.so --use_xnnpack=0", "a.so"),
        ("--use_xnnpack=true --external_delegate_path=a.so", "xnnpack a.so"),
        ("--external_delegate_path=a.so --use_xnnpack=true", "a.so xnnpack"),
        ("--external_delegate_path=a.so --use_xnnpack=false --delegate=xnnpack", "xnnpack a.so"),
        ("--use_gpu=false --delegate= --xnnpack_force_fp16=false", "xnnpack"),
    ],
)
def test_delegates_follow_the_flags(flags, order):
    assert " ".join(map(str, parse_flags(flags.split(), Context()).delegates())) == order


def test_a_library_really_applies_before_or_after_xnnpack(scene, library):
    log = scene.root / "nodes"
    external = [f"--external_delegate_path={library}", f"--external_delegate_options=log:{log}"]
    assert scene.run_eval(*external, "--use_xnnpack=true").status == 0
    assert int(log.read_text()) == ALL_NODES
    assert scene.run_eval("--use_xnnpack=true", *external).status == 0
    assert int(log.read_text()) < ALL_NODES  # XNNPACK has merged its share


def test_a_library_is_recorded_and_reported_if_it_takes_nothing(scene, library):
    options = f"log:{scene.root / 'nodes'}"
    outcome = scene.run(
        "--delegate", library, "--delegate", "xnnpack", "--delegate-options", options
    )
    assert outcome.json["provenance"]["delegates"] == [f"{library} ({options})", "xnnpack"]
    assert outcome.codes == ["idle_delegate"]


@pytest.mark.parametrize(
    ("options", "words"),
    [("", "needs a log"), ("log:/absent/folder", "cannot be applied"), ("log", "key:value")],
)
def test_a_library_that_fails_is_refused(scene, library, options, words):
    outcome = scene.run("--delegate", library, "--delegate-options", options)
    assert outcome.status == 2 and words in outcome.err


def test_a_missing_library_is_refused(scene):
    outcome = scene.run("--delegate", "libabsent.so.1")
    assert outcome.codes == ["no_delegate"] and "libabsent.so.1" in outcome.err


@pytest.mark.parametrize("name", ["nnapi", "hexagon", "coreml", "ynnpack", "tpu"])
def test_a_delegate_that_is_not_here_is_refused_by_name(scene, name):
    for outcome in (
        scene.run("--delegate", name),
        scene.run_eval(f"--delegate={name}"),
        scene.run_eval(f"--use_{name}=true"),
    ):
        assert outcome.status == 2 and name in outcome.err and "mAP" not in outcome.out


@pytest.mark.parametrize("name", ["xnnpack", "none", "reference"])
def test_every_set_of_kernels_runs(scene, name):
    assert scene.detect("--delegate", name)[0] == (1, [0, 0, 40, 20], 0.75)
