import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from snellen.formats.journal import journal_path
from snellen.formats.run_record import record_path
from snellen.runners.detection.detector import Detector
from tests.runners.detection.models import write_image, write_ssd


@pytest.fixture
def varied(scene):
    """A scene in which every image has a score of its own. Gives the results of a plain run."""
    write_ssd(scene.model, gain=0.001)
    for number in range(1, 201):
        write_image(scene.images / f"{number:03}.png", colour=(number, 0, 0))
    scene.run()
    expected = scene.output.read_bytes()
    assert len({row["score"] for row in scene.rows}) > 150
    scene.output.unlink()
    record_path(scene.output).unlink()
    return expected


@pytest.fixture
def detected(monkeypatch):
    """The names that the model has run on. Ctrl-C comes once, on 003.png."""
    names, detect = [], Detector.detect

    def watched(self, batch):
        names.append(batch[0].path.name)
        if names == ["001.png", "002.png", "003.png"]:
            raise KeyboardInterrupt
        return detect(self, batch)

    monkeypatch.setattr(Detector, "detect", watched)
    return names


def test_a_resumed_run_does_only_new_and_changed_images(scene, detected):
    stopped = scene.run()
    assert stopped.status == 130 and "keeps 2 images" in stopped.err and not scene.output.exists()
    write_image(scene.images / "001.png", size=(160, 80))
    assert scene.run().json["provenance"]["resumed"]
    assert detected[3:] == ["001.png", "003.png"]
    assert [row["bbox"][2] for row in scene.rows[::2]] == [80, 40, 40]
    assert not journal_path(scene.output).exists()


def test_a_run_does_not_resume_under_other_settings(scene, detected):
    scene.run()
    refused = scene.run("--resize", "nearest")
    assert refused.codes == ["journal_mismatch"] and "preprocessing" in refused.err
    assert scene.run("--resize", "nearest", "--restart").status == 0
    assert len(detected) == 6


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals and named pipes")
def test_ctrl_c_leaves_no_half_written_file(scene, varied):
    held = scene.images / "150.png"
    held.rename(scene.root / "held")
    os.mkfifo(held)  # the run waits here
    command = [sys.executable, "-m", "snellen", *map(str, scene.arguments("--jobs", 1))]
    journal, deadline = journal_path(scene.output), time.monotonic() + 120
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        while not journal.exists() or journal.read_bytes().count(b"\n") < 100:
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert [path.name for path in scene.root.glob("*results*")] == [journal.name]
    shutil.move(scene.root / "held", held)
    assert "Resuming" in scene.run().err
    assert scene.output.read_bytes() == varied


def test_processes_give_the_same_file(scene, varied):
    (scene.images / "999.png").write_text("?")
    assert scene.run("--jobs", 2).codes == ["unreadable_images"]
    assert scene.output.read_bytes() == varied


def test_a_cluster_that_loses_a_worker_gives_the_same_file(scene, varied, cluster):
    from distributed import Client

    with cluster.losing_a_worker():
        assert scene.run("--scheduler", cluster.address).status == 0
    assert scene.output.read_bytes() == varied

    def loaded():
        from snellen.core.workers import _loaded

        return [id(detector) for detector in _loaded.values()]

    with Client(cluster.address, set_as_default=False) as client:
        before = client.run(loaded)
        scene.run("--scheduler", cluster.address)
        assert client.run(loaded) == before and [len(one) for one in before.values()] == [1]
