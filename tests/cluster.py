"""A Dask cluster of real processes, for tests."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

from tests.paths import ROOT

_SECONDS = 120


@dataclass
class Cluster:
    address: str
    workers: list

    @contextmanager
    def losing_a_worker(self):
        """Kill a worker with SIGKILL once work has reached it; fail if the work ends first."""
        from distributed import Client

        done, killed = threading.Event(), threading.Event()

        def busy(dask_scheduler):
            return [w.name for w in dask_scheduler.workers.values() if w.processing]

        def watch(client):
            while not done.is_set():
                if names := client.run_on_scheduler(busy):
                    self.workers[int(names[0])].kill()
                    killed.set()
                    return
                time.sleep(0.005)

        with Client(self.address, set_as_default=False) as client:
            watcher = threading.Thread(target=watch, args=[client])
            watcher.start()
            try:
                yield
            finally:
                done.set()
                watcher.join()
        assert killed.is_set(), "the work ended before a worker could be killed"


@contextmanager
def start_cluster(folder, paths=None):
    """`paths` maps dask_scheduler or dask_worker to a folder that it imports from first."""
    from distributed import Client

    card, processes = folder / "scheduler.json", []

    def start(program, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.{program}", *arguments]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with (folder / f"{len(processes)}.log").open("w") as log:
            path = [(paths or {}).get(program, ROOT), ROOT, ROOT / "src"]
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))}
            processes.append(subprocess.Popen(command, stdout=log, stderr=log, env=environment))

    try:
        start("dask_scheduler", "--port", "0", "--scheduler-file", card)
        for name in "01":
            start(
                "dask_worker",
                *("--scheduler-file", card, "--name", name, "--nthreads", "1", "--no-nanny"),
                *("--memory-limit", "0", "--local-directory", folder),
            )
        with Client(scheduler_file=str(card), set_as_default=False, timeout=_SECONDS) as client:
            client.wait_for_workers(2, timeout=_SECONDS)
        yield Cluster(json.loads(card.read_text())["address"], processes[1:])
    finally:
        for process in processes:
            process.kill()
            process.wait()
