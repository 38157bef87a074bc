"""Write one synthetic image with 5,000 objects and 10,000 detections, all of one class."""

import json
import sys
from pathlib import Path

import numpy as np

SIDE, OBJECTS = 2000, 5000

rng = np.random.default_rng(0)
boxes = np.hstack([rng.uniform(0, SIDE - 120, (OBJECTS, 2)), rng.uniform(30, 120, (OBJECTS, 2))])
found = np.tile(boxes, (2, 1)) + rng.normal(0, 4, (2 * OBJECTS, 4))
place = {"image_id": 1, "category_id": 1}
truth = {
    "images": [{"id": 1, "file_name": "1.jpg", "width": SIDE, "height": SIDE}],
    "categories": [{"id": 1, "name": "head"}],
    "annotations": [place | {"bbox": box} for box in boxes.tolist()],
}
results = [place | {"bbox": box, "score": rng.random()} for box in found.tolist()]
Path(sys.argv[1], "instances.json").write_text(json.dumps(truth))
Path(sys.argv[1], "results.json").write_text(json.dumps(results))
