"""torch_loader.py DIRECTORY make|files|shards STEP_SECONDS: an image loader; a sleep replaces the GPU step."""
import io
import os
import sys
import tarfile
import time

import numpy as np
from PIL import Image

IMAGE_COUNT = 640
WORKER_COUNT = 2
directory, mode, step_seconds = sys.argv[1], sys.argv[2], float(sys.argv[3])


def make_dataset():
    rng = np.random.default_rng(0)
    os.makedirs(f"{directory}/images")
    for worker in range(WORKER_COUNT):
        with tarfile.open(f"{directory}/shard{worker}.tar", "w") as shard:
            for index in range(worker, IMAGE_COUNT, WORKER_COUNT):
                path = f"{directory}/images/{index}.jpg"
                Image.fromarray(rng.integers(0, 255, (96, 96, 3), dtype="u1")).save(path, quality=90)
                shard.add(path, f"{index}.jpg")


if mode == "make":
    sys.exit(make_dataset())

from torch.utils import data


class FileDataset(data.Dataset):
    def __len__(self):
        return IMAGE_COUNT

    def __getitem__(self, index):
        return np.array(Image.open(f"{directory}/images/{index}.jpg"))


class ShardDataset(data.IterableDataset):
    def __iter__(self):
        with tarfile.open(f"{directory}/shard{data.get_worker_info().id}.tar", "r|", bufsize=1 << 20) as shard:
            for member in shard:
                yield np.array(Image.open(io.BytesIO(shard.extractfile(member).read())))


def train_epoch():
    dataset = FileDataset() if mode == "files" else ShardDataset()
    wait_seconds, step_end = 0, time.monotonic()
    for _ in data.DataLoader(dataset, batch_size=16, num_workers=WORKER_COUNT, shuffle=mode == "files"):
        wait_seconds += time.monotonic() - step_end
        time.sleep(step_seconds)
        step_end = time.monotonic()
    return wait_seconds


print("timer", train_epoch())
