#!/usr/bin/env python3
"""Redraw report.png: the first screen of a report on the demo's synthetic COCO data.

The demo's better detector is the base here, so that there are broken images to show. This needs
the `test` extra, and Chromium on the PATH.
"""

import io
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright

import snellen
from snellen.api.registry import find_benchmark
from snellen.demo.tour import SYNTHETIC
from snellen.demo.trials import run_trial

WIDTH = 1280

with TemporaryDirectory() as folder, sync_playwright() as playwright:
    trial = run_trial(find_benchmark("coco"), Path(folder, "coco"), 0)
    names = {"improved": "released", "baseline": "candidate"}
    results = [replace(trial.results[model], name=name) for model, name in names.items()]
    path = snellen.report(
        results, Path(folder, "a.html"), images=trial.files.images, note=SYNTHETIC
    )
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": WIDTH, "height": 1200}, device_scale_factor=1.5)
    page.goto(path.as_uri())
    page.locator("[aria-busy]").wait_for(state="detached")
    cards = page.locator(".examples").bounding_box()
    clip = {"x": 0, "y": 0, "width": WIDTH, "height": cards["y"] + cards["height"] + 11}
    picture = Image.open(io.BytesIO(page.screenshot(clip=clip)))
    picture.save(Path(__file__).with_name("report.png"), optimize=True)
