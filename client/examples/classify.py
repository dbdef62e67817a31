"""Classifies pictures with PyTorch. The server writes each tensor straight into GPU memory.

Usage: classify.py FRAME_SOCKET WEIGHTS PICTURE...

WEIGHTS is a state dict for torchvision's ResNet-18. It prints each picture's class and score.
"""
# mypy: disable-error-code="import"

import sys

import pinpix
import torch
import torchvision

SLOTS = 8
SHAPE = (SLOTS, 3, 224, 224)


def main(frame_socket: str, weights: str, *pictures: str) -> None:
    client = pinpix.Client(frame_socket=frame_socket)
    slots = client.buffer(SLOTS * 3 * 224 * 224 * 4, device=True).array(SHAPE, "f32")
    batch = torch.as_tensor(slots, device=slots.device)  # on any other device it would be a copy

    model = torchvision.models.resnet18().eval().to(batch.device)
    model.load_state_dict(torch.load(weights, weights_only=True))

    for first in range(0, len(pictures), SLOTS):
        paths = pictures[first : first + SLOTS]
        for result in client.process_many(paths, out=slots[: len(paths)], preset="torchvision"):
            if result.error:
                raise result.error

        with torch.no_grad():
            scores, classes = model(batch[: len(paths)]).max(dim=1)
        # The model has only been queued. It must finish before the server rewrites its input.
        torch.cuda.synchronize(batch.device)
        for path, number, score in zip(paths, classes.tolist(), scores.tolist()):
            print(f"{path}: class {number}, score {score:.4f}")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except pinpix.Error as error:
        sys.exit(f"{error.code}: {error}")
