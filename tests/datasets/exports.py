"""Small data sets in each layout, as folders and zips."""

import io
import zipfile

from PIL import Image

from snellen.core.context import Context
from snellen.core.source import Source
from snellen.datasets.layouts import read_truth
from snellen.datasets.options import FileOptions
from snellen.datasets.predictions import read_predictions


def picture(width=200, height=100, orientation=None, kind="JPEG"):
    stream, exif = io.BytesIO(), Image.Exif()
    if orientation:
        exif[274] = orientation
    Image.new("L", (width, height)).save(stream, kind, exif=exif)
    return stream.getvalue()


def write(path, files):
    """Write files into a folder, or into a zip if the path ends so."""
    contents = {k: v.encode() if isinstance(v, str) else v for k, v in files.items()}
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in contents.items():
                archive.writestr(name, content)
        return path
    for name, content in contents.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    return path


# On 200 x 100 pixels: a cat at 40, 20 of 20 x 40, and a dog at 100, 50 of 100 x 50.
CAT, DOG = "0 0.25 0.4 0.1 0.4", "1 0.75 0.75 0.5 0.5"
BOXES = [[40, 20, 20, 40], [100, 50, 100, 50]]
YOLO = {
    "data.yaml": "val: images/val\nnames: [cat, dog]\n",
    "images/val/a.jpg": picture(),
    "images/val/b.jpg": picture(),
    "labels/val/a.txt": f"{CAT}\n{DOG}\n",
}


def voc_xml(*objects, name="a.jpg"):
    size = "<size><width>200</width><height>100</height></size>"
    return f"<annotation>\n<filename>{name}</filename>{size}\n{''.join(objects)}</annotation>"


def voc_object(label, corners, more=""):
    sides = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
    box = "".join(f"<{side}>{value}</{side}>" for side, value in sides)
    return f"<object><name>{label}</name>{more}<bndbox>{box}</bndbox></object>\n"


def cvat_xml(*shapes, after=""):
    labels = "".join(f"<label><name>{name}</name></label>" for name in ("cat", "dog"))
    return (
        f"<annotations><meta><task><labels>{labels}</labels></task></meta>\n"
        f'<image id="0" name="a.jpg" width="200" height="100">\n'
        + "\n".join(shapes)
        + f"</image>{after}</annotations>"
    )


def labels(path, **options):
    return read_truth(Source.of(path, "truth"), FileOptions.parse(options), Context())


def detections(truth, *paths, **options):
    """The predictions, their classes as the truth's names, and the codes of the warnings."""
    context, parsed = Context(), FileOptions.parse(options)
    dataset = read_truth(Source.of(truth, "truth"), parsed, Context())
    sources = [Source.of(path, "predictions") for path in paths]
    found = read_predictions(sources, dataset, parsed, context, keypoints=2)
    ids = found.reading.categories(found.found.category, dataset.categories).tolist()
    return found, [dataset.categories.get(key) for key in ids], [w.code for w in context.warnings]
