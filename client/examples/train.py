"""Trains a ResNet-18 on random crops and flips. The next batch is made while the model runs.

Usage: train.py FRAME_SOCKET FOLDER EPOCHS

FOLDER has a folder of pictures for each class. It prints each epoch's mean loss.
"""
# mypy: disable-error-code="import"

from __future__ import annotations

import random
import sys
from pathlib import Path
from typing import Any, Iterator, NamedTuple

import pinpix
import torch
import torchvision

BATCH, SIDE = 64, 224


class Sample(NamedTuple):
    path: str
    label: int
    width: int
    height: int


def list_samples(client: pinpix.Client, folder: Path) -> list[Sample]:
    samples = []
    for label, group in enumerate(sorted(each for each in folder.iterdir() if each.is_dir())):
        for path in sorted(group.iterdir()):
            try:
                info = client.info(path)
                samples.append(Sample(str(path), label, info["width"], info["height"]))
            except pinpix.Error as error:
                print(f"left out {str(path)!r}: {error}", file=sys.stderr)
    return samples


def augmentation(sample: Sample) -> dict[str, Any]:
    """Much like RandomResizedCrop and RandomHorizontalFlip."""
    area = sample.width * sample.height * random.uniform(0.08, 1)
    ratio = (4 / 3) ** random.uniform(-1, 1)
    width = min(int((area * ratio) ** 0.5) + 1, sample.width)
    height = min(int((area / ratio) ** 0.5) + 1, sample.height)
    x, y = random.randint(0, sample.width - width), random.randint(0, sample.height - height)
    return {"crop": (x, y, width, height), "flip": random.random() < 0.5 and "h"}


def batches(client: pinpix.Client, samples: list[Sample], tensors: Any) -> Iterator[Any]:
    """One epoch's images and labels. The server fills one of the two tensors at a time."""
    shuffled = random.sample(samples, len(samples))
    groups = [shuffled[first : first + BATCH] for first in range(0, len(shuffled), BATCH)]

    def submit(step: int) -> pinpix.Request[list[pinpix.Result]]:
        # The server cannot see PyTorch's streams, and the GPU may still be reading this tensor.
        torch.cuda.synchronize(tensors.device)
        group = groups[step]
        return client.submit_many([sample.path for sample in group],
                                  out=tensors[step % 2, : len(group)],
                                  each=[augmentation(sample) for sample in group],
                                  preset="torchvision", fit="fill")

    request = submit(0)
    for step, group in enumerate(groups):
        results = request.result()
        if step + 1 < len(groups):
            request = submit(step + 1)
        good = [index for index, result in enumerate(results) if not result.error]
        for sample, result in zip(group, results):
            if result.error:
                print(f"left out {sample.path!r}: {result.error}", file=sys.stderr)
        if good:
            images = tensors[step % 2]
            yield (images[: len(group)] if len(good) == len(group) else images[good],
                   torch.tensor([group[index].label for index in good], device=tensors.device))


def main(frame_socket: str, folder: str, epochs: str) -> None:
    client = pinpix.Client(frame_socket=frame_socket)
    shape = (2, BATCH, 3, SIDE, SIDE)
    slots = client.buffer(2 * BATCH * 3 * SIDE * SIDE * 4, device=True).array(shape, "f32")
    tensors = torch.as_tensor(slots, device=slots.device)
    samples = list_samples(client, Path(folder))
    if not samples:
        sys.exit(f"there are no pictures in the folders of {folder}")

    model = torchvision.models.resnet18(num_classes=samples[-1].label + 1).to(tensors.device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)
    for epoch in range(int(epochs)):
        losses = []
        for images, labels in batches(client, samples, tensors):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        print(f"epoch {epoch + 1}: loss {torch.stack(losses).mean().item():.4f}")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except pinpix.Error as error:
        sys.exit(f"{error.code}: {error}")
