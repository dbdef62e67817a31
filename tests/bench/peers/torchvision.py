"""torchvision on the GPU: batched decode, antialiased resize and batched encode."""

from machine import CORES, Absent
from peers.library import IMAGENET, QUALITY, Library, Setting


class Torchvision(Library):
    NAME = "torchvision {}, GPU"
    # Its codec takes one call at a time in a process, so threads cannot help.
    LOADED = [Setting(batch=64), Setting(processes=min(CORES, 4), batch=16)]

    def __init__(self):
        import torch
        import torchvision

        self.version = torchvision.__version__.split("+")[0]
        if tuple(map(int, self.version.split(".")[:2])) < (0, 20):
            raise Absent(f"{self.version} cannot code batches on the GPU")
        if not torch.cuda.is_available():
            raise Absent("this PyTorch cannot use the GPU")
        from torchvision.transforms.v2.functional import resize

        self.torch, self.io, self.resize = torch, torchvision.io, resize
        torch.set_num_threads(1)

    def lanes(self, setting, pictures):
        torch = self.torch
        self.files = {p: torch.frombuffer(bytearray(p.data), dtype=torch.uint8) for p in pictures}
        return [self.thumbnails]

    def thumbnails(self, batch):
        images = self.io.decode_jpeg([self.files[picture] for picture in batch], device="cuda")
        small = list(self.resize(self.torch.stack(images), batch[0].fitted[::-1]).contiguous())
        self.torch.cuda.synchronize()  # the encoder has a stream of its own
        return [each.cpu().numpy() for each in self.io.encode_jpeg(small, quality=QUALITY)]


class TorchvisionTensors(Torchvision):
    """The detector's letterbox, which stays on the GPU."""

    NAME = "torchvision {}"

    def lanes(self, setting, pictures):
        super().lanes(setting, pictures)
        return [self.letterboxes]

    def letterboxes(self, batch):
        torch, (width, height) = self.torch, batch[0].fitted
        spare_x, spare_y = self.params["width"] - width, self.params["height"] - height
        sides = [spare_x // 2, spare_x - spare_x // 2, spare_y // 2, spare_y - spare_y // 2]
        grey = int(self.params["background"][:2], 16)

        images = self.io.decode_jpeg([self.files[picture] for picture in batch], device="cuda")
        small = self.resize(torch.stack(images), [height, width], antialias=False)
        tensors = torch.nn.functional.pad(small, sides, value=grey).half().div_(255)
        torch.cuda.synchronize()
        return tensors

    def read(self, result):
        return result.cpu().numpy().tobytes()


class TorchvisionBatch(TorchvisionTensors):
    """An ImageNet model's input, from one thread."""

    LOADED = [Setting(batch=64)]

    def lanes(self, setting, pictures):
        from torchvision.transforms import v2

        super().lanes(setting, pictures)
        self.transform = v2.Compose([v2.Resize(256), v2.CenterCrop(224),
                                     v2.ToDtype(self.torch.float32, scale=True),
                                     v2.Normalize(*IMAGENET)])
        return [self.batch]

    def batch(self, batch):
        images = self.io.decode_jpeg([self.files[picture] for picture in batch], device="cuda")
        tensors = self.transform(self.torch.stack(images))
        self.torch.cuda.synchronize()
        return tensors
