"""Train a small torchvision detector with Lightning, and log COCO's metrics at each validation.

    pip install snellen lightning torchvision
    python train_detector.py [--epochs 3] [--devices 2]

The data is synthetic, red and green rectangles on noise, so nothing is downloaded.
"""

import argparse

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset
from torchvision.models.detection import FCOS
from torchvision.models.detection.anchor_utils import AnchorGenerator

import snellen

SIDE = 64


class Rectangles(Dataset):
    def __init__(self, ids: range) -> None:
        self.ids = ids

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int):
        luck = torch.Generator().manual_seed(self.ids[index])
        image = torch.rand(3, SIDE, SIDE, generator=luck) * 0.3
        starts = torch.randint(0, SIDE - 28, (2, 2), generator=luck)
        boxes = torch.hstack([starts, starts + torch.randint(14, 28, (2, 2), generator=luck)])
        labels = torch.tensor([0, 1])
        for (x1, y1, x2, y2), label in zip(boxes.tolist(), labels.tolist(), strict=True):
            image[label, y1:y2, x1:x2] = 1
        # With an image_id, an image that a distributed sampler repeats counts once.
        return image, {"boxes": boxes.float(), "labels": labels, "image_id": self.ids[index]}


class Detector(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        blocks = [(nn.Conv2d(a, b, 3, 2, 1), nn.ReLU()) for a, b in ((3, 16), (16, 32), (32, 32))]
        backbone = nn.Sequential(*(layer for block in blocks for layer in block))
        backbone.out_channels = 32
        anchors = AnchorGenerator(((16,),), ((1.0,),))
        self.model = FCOS(backbone, 2, min_size=SIDE, max_size=SIDE, anchor_generator=anchors)
        self.evaluator = snellen.Evaluator("coco")

    def training_step(self, batch, index):
        return sum(self.model(*batch).values())

    def validation_step(self, batch, index):
        images, targets = batch
        self.evaluator.update(self.model(images), targets)

    def on_validation_epoch_end(self):
        if self.trainer.world_size > 1:
            ranks = [None] * self.trainer.world_size
            torch.distributed.all_gather_object(ranks, self.evaluator)
            self.evaluator.merge(*ranks)
        result = self.evaluator.result()
        self.log_dict(result.scalars("val/"), sync_dist=True)
        if not self.trainer.sanity_checking:
            ap = result.metrics["AP"]
            self.print(f"epoch {self.current_epoch}: AP {ap:.3f} on {len(self.evaluator)} images")
        self.evaluator.reset()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 1e-3)


def collate(samples):
    images, targets = zip(*samples, strict=True)
    return list(images), list(targets)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--devices", type=int, default=1)
    given = parser.parse_args()
    lightning.seed_everything(0)
    trainer = lightning.Trainer(
        max_epochs=given.epochs,
        devices=given.devices,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(
        Detector(),
        DataLoader(Rectangles(range(400)), 8, shuffle=True, collate_fn=collate),
        DataLoader(Rectangles(range(1000, 1051)), 8, collate_fn=collate),
    )


if __name__ == "__main__":
    main()
