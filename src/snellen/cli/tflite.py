"""``snellen tflite``."""

from __future__ import annotations

import click

from snellen.cli import tflite_preprocess, tflite_run_eval


@click.group("tflite", commands=[tflite_preprocess.command, tflite_run_eval.command])
def command() -> None:
    """Replacements for run_eval and preprocess_coco_minival, with the same flags."""
