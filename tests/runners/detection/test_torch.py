"""Transformers and torchvision models against their own processing. CI has no torch."""

import numpy as np
import pytest
from PIL import Image

import snellen

pytestmark = pytest.mark.models
DETR = "facebook/detr-resnet-50"


def own_results(model, processor, images):
    """COCO results from the processor's own post-processing, one image at a time."""
    import torch

    rows = []
    for key, (image, inputs) in images.items():
        with torch.inference_mode():
            made = model(**inputs)
        (found,) = processor.post_process_object_detection(made, 0, [image.size[::-1]])
        columns = (found[name].tolist() for name in ("labels", "boxes", "scores"))
        for label, (x, y, right, bottom), score in zip(*columns, strict=True):
            box = [x, y, right - x, bottom - y]
            rows.append({"image_id": key, "category_id": label, "bbox": box, "score": score})
    return rows


def prepared(processor, folder):
    images = {int(path.stem): Image.open(path).convert("RGB") for path in sorted(folder.iterdir())}
    return {key: (one, processor(images=one, return_tensors="pt")) for key, one in images.items()}


def tiny(kind):
    import transformers as t

    names = {"id2label": {0: "cat", 1: "dog", 2: "bird"}}
    size = {"shortest_edge": 64, "longest_edge": 100}
    if kind == "yolos":
        shape = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = t.YolosConfig(**shape, intermediate_size=16, num_detection_tokens=5, **names)
        return t.YolosForObjectDetection(config), t.YolosImageProcessor(size=size)
    resnet = {"embedding_size": 8, "hidden_sizes": [8, 8, 8, 8], "depths": [1, 1, 1, 1]}
    shape = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 5, **names}
    if kind == "rt_detr":
        backbone = t.RTDetrResNetConfig(**resnet, out_indices=[2, 3, 4])
        widths = {"encoder_hidden_dim": 32, "decoder_in_channels": [32] * 3}
        config = t.RTDetrConfig(
            backbone_config=backbone, encoder_in_channels=[8] * 3, **widths, **shape
        )
        return t.RTDetrForObjectDetection(config), t.RTDetrImageProcessor(
            size={"height": 64, "width": 96}
        )
    config = t.AutoConfig.for_model(
        kind, backbone_config=t.ResNetConfig(**resnet, out_indices=[4]), **shape
    )
    processor = t.DetrImageProcessor if kind == "detr" else t.ConditionalDetrImageProcessor
    return t.AutoModelForObjectDetection.from_config(config), processor(size=size)


@pytest.mark.parametrize("kind", ["detr", "yolos", "conditional_detr", "rt_detr"])
def test_each_family_is_decoded_as_its_processor_does(scene, kind):
    import torch

    torch.manual_seed(0)
    model, processor = tiny(kind)
    for part in (model.eval(), processor):
        part.save_pretrained(scene.root / "checkpoint")
    for number, size in enumerate([(80, 40), (50, 70), (80, 40), (80, 40), (90, 31)], 1):
        ramp = Image.linear_gradient("L").rotate(70 * number).resize(size)
        ramp.convert("RGB").save(scene.images / f"{number:03}.png")
    theirs = own_results(model, processor, prepared(processor, scene.images))

    def table(rows):
        columns = [
            [row["image_id"], row["category_id"], row["score"], *row["bbox"]] for row in rows
        ]
        return np.sort(columns, axis=0)

    for batch_size in (1, 2):
        ours = snellen.run(
            scene.root / "checkpoint", scene.images, class_offset=0, batch_size=batch_size
        )
        assert table(ours.predictions)[:, :3] == pytest.approx(table(theirs)[:, :3], abs=1e-3)
        assert table(ours.predictions) == pytest.approx(table(theirs), abs=0.1)


def test_what_cannot_run_is_refused(scene):
    import torch

    model, processor = tiny("yolos")
    scene.model = scene.root / "checkpoint"
    for part in (model.vit, processor):  # without its heads
        part.save_pretrained(scene.model)
    assert "lacks the weights" in scene.run().err
    if not torch.cuda.is_available():
        assert "cuda cannot be used" in scene.run("--device", "cuda").err


def test_detr_scores_as_its_own_post_processing_does(data, tmp_path):
    import torch
    import transformers

    images, truth = (data / "coco/val2017_50" / name for name in ("images", "instances.json.gz"))
    model = transformers.AutoModelForObjectDetection.from_pretrained(DETR).eval()
    size = {"height": 320, "width": 416}
    processor = transformers.AutoImageProcessor.from_pretrained(DETR, size=size)
    expected = snellen.score(
        "coco", truth, own_results(model, processor, prepared(processor, images))
    )
    for part in (model.config, processor):
        part.save_pretrained(tmp_path)
    names = {"input_names": ["pixel_values"], "output_names": ["logits", "pred_boxes"]}
    torch.onnx.export(
        model, (torch.zeros(1, 3, 320, 416),), tmp_path / "detr.onnx", dynamo=False, **names
    )
    for given in (DETR, tmp_path / "detr.onnx"):
        ours = snellen.run(given, images, truth, input_size="416x320")
        assert ours.metrics["AP"] == pytest.approx(expected.metrics["AP"], abs=0.005)


def test_torchvision_gives_the_same_as_a_function_and_as_onnx(scene):
    import torch
    from torchvision.models.detection import fasterrcnn_mobilenet_v3_large_320_fpn as build
    from torchvision.transforms.functional import to_tensor

    torch.manual_seed(0)
    small = {"min_size": 64, "max_size": 128, "box_detections_per_img": 5, "rpn_score_thresh": 0}
    model = build(weights_backbone=None, num_classes=3, **small).eval()
    example = [to_tensor(Image.open(scene.images / "001.png"))]
    names = {"input_names": ["image"], "dynamic_axes": {"image": [1, 2]}}
    torch.onnx.export(model, (example,), scene.root / "rcnn.onnx", dynamo=False, **names)
    called = snellen.run(lambda image: model([to_tensor(image)]), scene.images).predictions
    exported = snellen.run(scene.root / "rcnn.onnx", scene.images).predictions
    assert len(called) == len(exported) == 15
    for ours, theirs in zip(exported, called, strict=True):
        assert ours["category_id"] == theirs["category_id"]
        assert ours["bbox"] == pytest.approx(theirs["bbox"], abs=0.01)
