"""BenchLMM: the rules on the published answers, their growth, and a judge's concurrency."""

from __future__ import annotations

import json
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from measure import SNELLEN, Command, Row, data, race, report, run

LATENCY = 0.1  # seconds that the stand-in judge takes for each reply

# The least that any scorer must do: start Python, import NumPy, and compare the texts.
PLAIN = """
import json, sys, numpy
from pathlib import Path
for path in sorted(Path(sys.argv[1]).glob("Benchmark_*.jsonl")):
    truth = {row["question_id"]: str(row["answer"]) for row in map(json.loads, path.open())}
    rows = map(json.loads, Path(sys.argv[2], "answers_" + path.name).open())
    print(numpy.mean([r.get("model_output", "").lower() == truth[r["question_id"]].lower()
                      for r in rows]))
"""


def rows() -> Iterator[Row]:
    questions, answers = data() / "benchlmm" / "jsonl", data() / "benchlmm" / "results"
    score = [*SNELLEN, "score", "benchlmm", questions, answers]
    costs = race({"rules": score, "plain": [sys.executable, "-c", PLAIN, questions, answers]})
    what, ours = "BenchLMM rules, 14 answer files", costs["rules"].wall
    yield Row(what, "s", ours, "a budget of 1 s", 1.0, limit=1)
    yield Row(what, "s", ours, "exact matching in a script", costs["plain"].wall)
    yield from _judge_rows([*SNELLEN, "score", "benchlmm", questions])


def _judge_rows(score: Command) -> Iterator[Row]:
    answers = data() / "benchlmm" / "results" / "answers_Benchmark_style_sketch.jsonl"
    with tempfile.TemporaryDirectory() as folder, _slow_judge() as url:

        def judged(concurrency: int) -> float:
            judge = ["--protocol", "llm", "--judge", "stand-in", "--judge-url", url]
            cache = ["--judge-cache", Path(folder, str(concurrency))]
            keyless = ["env", "OPENAI_API_KEY=made-up"]
            options = [*judge, *cache, "--judge-concurrency", concurrency]
            return run([*keyless, *score, answers, *options]).wall

        serial, concurrent, again = judged(1), judged(8), judged(8)
    what = f"BenchLMM judge, 100 answers at {LATENCY:g} s a reply"
    yield Row(what, "s", concurrent, "one request at a time", serial)
    yield Row(f"{what}, rerun", "s", again, "the first run", concurrent)


class _Judge(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(LATENCY)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"choices": [{"message": {"content": "1"}}]}')

    def log_message(self, format: str, *arguments: object) -> None:
        pass


@contextmanager
def _slow_judge() -> Iterator[str]:
    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), _Judge) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def growth_rows() -> Iterator[Row]:
    root = data() / "benchlmm"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for source, target in ((root / "jsonl", "q"), (root / "results", "a")):
            for path in source.glob("*.jsonl"):
                _write_tenfold(path, folder / target / path.name)
        score = [*SNELLEN, "score", "benchlmm"]
        once, tenfold = [root / "jsonl", root / "results"], [folder / "q", folder / "a"]
        costs = race({"once": [*score, *once], "tenfold": [*score, *tenfold]})
    what = "BenchLMM rules, ten times the answers"
    yield Row(what, "s", costs["tenfold"].wall, "the published ones", costs["once"].wall, limit=12)


def _write_tenfold(source: Path, target: Path) -> None:
    """Repeat each row under new ids. Spaces make the outputs differ, so that each is judged."""
    target.parent.mkdir(exist_ok=True)
    with target.open("w") as out:
        for copy in range(10):
            for row in map(json.loads, source.read_text().splitlines()):
                row["question_id"] = f"{row['question_id']}-{copy}"
                if "model_output" in row:
                    row["model_output"] += " " * copy
                out.write(json.dumps(row) + "\n")


if __name__ == "__main__":
    report([*rows(), *growth_rows()])
