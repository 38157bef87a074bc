"""The server while its processes are being killed, and the speed of a large board.

Both run on SQLite and, if it is installed, on a throw-away PostgreSQL cluster. All data is
synthetic, and all traffic stays on loopback.
"""

from __future__ import annotations

import itertools
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import msgspec
from measure import SNELLEN, Row, report
from postgres_cluster import postgres_cluster, postgres_programs
from sqlalchemy import select

import snellen
from snellen.api.registry import find_benchmark
from snellen.clients.submit import Server
from snellen.clients.uploads import prepare_upload
from snellen.core.errors import UnfinishedError
from snellen.core.hooks import DemoFiles
from snellen.core.source import Source
from snellen.server.admin import serving
from snellen.server.rules import accounts
from snellen.server.scoring.task import UploadedFile, score
from snellen.server.scoring.worker import task_for
from snellen.server.site import Site, open_site
from snellen.server.store.aggregates import Aggregates
from snellen.server.store.tables import Charge, JobRow, StoredResult, SubmissionRow, new_id

CLIENTS, EACH, WORKERS = 20, 10, 3
SERVER_KILLS, WORKER_KILLS = 8, 24
ENTRIES, REQUESTS = 1000, 200
PATIENCE = 900  # seconds, for the whole of one storm

# A job may lose its worker many times here, and a short lease brings it back sooner.
CONFIG = """
[server]
database = {database}
port = {port}
workers = 0
[limits]
lease_seconds = 4
attempts = {attempts}
pending_per_account = 1000
requests_per_minute = 1000000
uploads_per_hour = 1000000
[[boards]]
id = "board"
benchmark = "{benchmark}"
truth = {truth}
precision = 6
min_group_size = 1
options = {{ {options} }}
"""


class Process:
    """One snellen command, which starts again whenever it is killed."""

    def __init__(self, *arguments: object) -> None:
        self._words = [*SNELLEN, *map(str, arguments)]
        self.kills = 0
        self._start()

    def _start(self) -> None:
        self._process = subprocess.Popen(
            self._words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )

    def wait_until_ready(self) -> None:
        if not self._process.stdout.readline():
            raise SystemExit(f"{' '.join(self._words)} did not start")

    def kill_and_restart(self) -> None:
        self.close()
        self.kills += 1
        self._start()

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


@contextmanager
def hosted(benchmark: str, database: str) -> Iterator[tuple[Site, Path, DemoFiles]]:
    """A new site with one board, on a benchmark's demo data."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = ""
        if database == "PostgreSQL":
            url = stack.enter_context(postgres_cluster(postgres_programs(), durable=True))
        (folder / "demo").mkdir()
        demo = find_benchmark(benchmark).demo(folder / "demo", 0)
        with serving.listen("127.0.0.1", 0) as listener:
            port = listener.getsockname()[1]
        text = CONFIG.format(
            database=json.dumps(url),
            port=port,
            attempts=WORKER_KILLS + 1,
            benchmark=benchmark,
            truth=json.dumps(str(demo.truth)),
            options=", ".join(f"{key} = {json.dumps(one)}" for key, one in demo.options.items()),
        )
        (folder / "site.toml").write_text(text)
        yield stack.enter_context(open_site(folder / "site.toml")), folder / "site.toml", demo


@contextmanager
def running(*commands: tuple[object, ...]) -> Iterator[list[Process]]:
    with ExitStack() as stack:
        processes = []
        for words in commands:
            processes.append(Process(*words))
            stack.callback(processes[-1].close)
        for process in processes:
            process.wait_until_ready()
        yield processes


def storm(database: str) -> Row:
    """Submit from many clients at once, while the server and the workers are killed."""
    with hosted("cirr", database) as (site, config, demo):
        files = [paths[-1] for paths in demo.models.values()]
        expected = [snellen.score("cirr", demo.truth, f, **demo.options).metrics for f in files]
        acknowledged: dict[str, int] = {}  # each id, to the file that it was sent with
        deadline = time.monotonic() + PATIENCE
        commands = [("serve", config), *[("worker", config)] * WORKERS]
        with running(*commands) as (server, *workers), ThreadPoolExecutor(CLIENTS) as pool:
            clients = [
                pool.submit(_client, site, number, files, acknowledged, deadline)
                for number in range(CLIENTS)
            ]
            _kill_as_it_goes(site, server, workers, acknowledged, deadline)
            for client in clients:
                client.result()
        with site.database.read() as session:
            stored = len(session.scalars(select(SubmissionRow.id)).all())
            results = session.scalars(select(StoredResult)).all()
            charges = Counter(
                session.scalars(select(Charge.submission_id).filter_by(kind="public"))
            )
    scorings = Counter(result.submission_id for result in results)
    once = sum(
        scorings[entry] == charges[entry] == 1
        and json.loads(result.aggregates)["metrics"] == expected[acknowledged[entry]]
        for result in results
        if (entry := result.submission_id) in acknowledged
    )
    if not once == len(acknowledged) == stored == CLIENTS * EACH:
        raise SystemExit(
            f"{database}: {len(acknowledged)} acknowledged, {stored} stored, {once} once"
        )
    kills = f"{server.kills} server and {sum(one.kills for one in workers)} worker SIGKILLs"
    return Row(f"Scored exactly once through {kills}, {database}", "", once, "acknowledged", stored)


def _client(
    site: Site, number: int, files: list[Path], acknowledged: dict[str, int], deadline: float
) -> None:
    account = accounts.invited(site, accounts.invite(site, f"client{number}@example.org"))
    with Server(site.url, token=accounts.new_token(site, account, "storm"), pause=0.1) as server:
        for turn in range(EACH):
            which = (number + turn) % len(files)
            upload = {files[which].name: files[which].read_bytes()}
            form = {"name": f"{number}-{turn}", "public": "true"}
            while time.monotonic() < deadline:
                try:
                    entry = server.send(server.board("board"), upload, form, f"key-{turn}")
                except UnfinishedError:
                    continue
                acknowledged[entry.id] = which
                break


def _kill_as_it_goes(
    site: Site,
    server: Process,
    workers: list[Process],
    acknowledged: dict[str, int],
    deadline: float,
) -> None:
    """Spread the server's deaths over the uploads, and the workers' over the scoring."""
    total, victims = CLIENTS * EACH, itertools.cycle(workers)
    while time.monotonic() < deadline:
        time.sleep(0.02)
        if server.kills < min(SERVER_KILLS, len(acknowledged) * (SERVER_KILLS + 1) // total):
            server.kill_and_restart()
        sent = len(acknowledged)
        with site.database.read() as session:
            waiting = len(session.scalars(select(JobRow.submission_id)).all())
        due = min(WORKER_KILLS, (sent - waiting) * (WORKER_KILLS + 1) // total)
        if sum(one.kills for one in workers) < due:
            next(victims).kill_and_restart()
        if sent == total and not waiting:
            return


def large_board(database: str) -> Iterator[Row]:
    """Time a GRIT board, whose entries have well over a thousand metrics each."""
    with hosted("grit", database) as (site, config, demo):
        _fill(site, demo)
        addresses = {
            "page": "/boards/board",
            "page, filtered and sorted": (
                "/boards/board?filter=acc.any.newSrc&sort=rmse.any.agg.all&p=7"
            ),
            "JSON": "/api/v1/boards/board/entries?page=3",
        }
        with running(("serve", config)), httpx2.Client(base_url=site.url, timeout=120) as client:
            start = time.perf_counter()
            client.get(addresses["page"]).raise_for_status()
            first = 1000 * (time.perf_counter() - start)
            title = f"Board of {ENTRIES:,} GRIT entries, first request after a start, {database}"
            yield Row(title, "ms", first, "the target", 500, limit=1)
            for what, address in addresses.items():
                times = []
                for _ in range(REQUESTS):
                    start = time.perf_counter()
                    client.get(address).raise_for_status()
                    times.append(1000 * (time.perf_counter() - start))
                slow = statistics.quantiles(times, n=20)[-1]
                title = f"Board of {ENTRIES:,} GRIT entries, {what}, 95th percentile, {database}"
                yield Row(title, "ms", slow, "the target", 100, limit=1)


def _fill(site: Site, demo: DemoFiles) -> None:
    """Store one real result many times over, each time scaled by a different amount."""
    board, draw = site.boards["board"], random.Random(0)
    sources = [Source.of(path, "predictions") for path in demo.models["improved"]]
    files = prepare_upload(board.rules, sources, board.rules.options.parse(board.options), 1)
    real = score(task_for(board, [UploadedFile(k, data=v) for k, v in files.items()])).aggregates
    account = accounts.invited(site, accounts.invite(site, "all@example.org"))
    with site.database.write() as session:
        for number in range(ENTRIES):
            details = {
                "name": f"Model {number}",
                "email": "",
                "contributors": "",
                "description": "",
            }
            now, aggregates = site.now(), msgspec.json.encode(_scaled(real, draw.uniform(0.3, 1)))
            entry = SubmissionRow(id=new_id(), board="board", account_id=account.id, state="scored")
            entry.request_digest, entry.files, entry.details = "", "[]", json.dumps(details)
            entry.wants_public, entry.submitted_at, entry.published_at = True, now, now
            result = StoredResult(number=1, bundle=board.bundle, scored_at=now)
            result.aggregates, entry.results = aggregates.decode(), [result]
            session.add(entry)


def _scaled(real: Aggregates, factor: float) -> Aggregates:
    return msgspec.structs.replace(
        real,
        metrics={k: v * factor if isinstance(v, float) else v for k, v in real.metrics.items()},
        intervals={k: (low * factor, high * factor) for k, (low, high) in real.intervals.items()},
    )


def rows() -> Iterator[Row]:
    if not postgres_programs():
        print("PostgreSQL is not installed: measuring on SQLite alone.", file=sys.stderr)
    for database in ("SQLite", "PostgreSQL") if postgres_programs() else ("SQLite",):
        yield from large_board(database)
        yield storm(database)


if __name__ == "__main__":
    report(rows())
