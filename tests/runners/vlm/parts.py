"""Question files with images, and a stand-in for a model that workers can import."""

import base64
import io
import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from snellen.core.workers import once_per_process
from snellen.formats.images import open_image
from snellen.runners.vlm.requests import Outcome
from tests.benchmarks.benchlmm.files import questions, write_rows


def write_benchmark(folder, style="RS", count=4, image_folder=None):
    """Write questions whose answer is the width of their image, less 30."""
    images = folder / "images" / (image_folder or style)
    images.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        Image.new("RGB", (30 + number, 30), (60 * number % 256, 90, 0)).save(
            images / f"{number}.png"
        )
    return write_rows(folder / "q" / f"Benchmark_{style}.jsonl", questions(*range(count)))


def number_of(request):
    """The number of the question whose image an endpoint was sent."""
    url = request["messages"][0]["content"][0]["image_url"]["url"]
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).width - 30


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@dataclass(frozen=True)
class Ruler:
    """Answers with an image's width, and notes in `log` each process that loads it."""

    log: Path
    batch_size: int = 2

    def settings(self):
        return {}

    def answer(self, requests, deliver):
        once_per_process(self, self._load)
        for request in requests:
            time.sleep(0.02)
            deliver(request.key, Outcome(str(open_image(request.image).width)))

    def _load(self):
        with self.log.open("a") as log:
            log.write(f"{os.getpid()}\n")
