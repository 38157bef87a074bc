"""The unseen classes of the four zero-shot splits, as listed in GEN-VLKT (Liao et al., CVPR 2022).

`rf-uc` and `nf-uc` hold out 120 classes each, the rare first or the non-rare first. `uo` holds
out every class of 12 objects, and `uv` every class of 20 verbs.
"""

from __future__ import annotations

import numpy as np

from snellen.benchmarks.hoi.hico import classes
from snellen.metrics.arrays import Index

_CLASSES = {
    "rf-uc": """
        8 22 27 44 50 55 62 66 70 76 77 80 83 84 90 99 100 104 107 127 135 136 149 158 168 179 181
        184 188 189 192 195 198 205 206 216 222 229 238 239 254 255 257 260 261 262 274 279 280 281
        286 289 292 303 311 315 317 325 333 334 345 350 351 354 358 364 379 381 389 390 391 395 397
        398 399 401 402 403 405 407 410 416 418 427 429 436 439 440 449 463 469 474 482 485 498 499
        504 509 517 520 522 526 531 535 539 546 547 548 552 555 556 560 581 586 592 593 595 596 597
        599
    """,
    "nf-uc": """
        6 7 9 11 18 19 20 23 25 29 38 41 42 45 48 53 54 56 60 61 64 67 73 75 89 91 93 94 106 110 115
        131 139 140 141 146 152 153 154 155 159 162 163 169 173 176 185 190 191 193 197 208 212 215
        218 223 226 228 230 240 245 246 248 249 250 266 284 294 297 304 308 312 320 323 329 337 338
        340 346 370 371 374 377 383 385 387 417 446 455 456 457 459 461 470 471 472 478 479 480 481
        483 493 506 508 515 516 518 529 534 544 559 566 572 575 576 577 582 583 589 594
    """,
}
_OBJECTS = """
    dog elephant zebra frisbee skis baseball_bat skateboard tennis_racket pizza refrigerator clock
    toothbrush
"""
_VERBS = """
    block dribble feed herd hose inspect install move park ride sail scratch sign squeeze stab
    stop_at swing tag toast wear
"""


def unseen_classes(split: str) -> Index:
    """The classes that a split keeps out of training, in order."""
    if split in _CLASSES:
        return np.array(_CLASSES[split].split(), np.intp)
    part, held_out = (0, _VERBS) if split == "uv" else (1, _OBJECTS)
    return np.flatnonzero([name.split()[part] in held_out.split() for name in classes.NAMES])
