"""torch_workers.py FILE WORKER_COUNT: loads samples from one file; a sleep replaces the GPU step."""
import os
import sys
import time

import torch
from torch.utils import data

SAMPLE_BYTES = 512 << 10


class SampleDataset(data.Dataset):
    def __init__(self, path):
        self.descriptor = os.open(path, os.O_RDONLY)
        os.posix_fadvise(self.descriptor, 0, 0, os.POSIX_FADV_RANDOM)

    def __len__(self):
        return os.fstat(self.descriptor).st_size // SAMPLE_BYTES

    def __getitem__(self, index):
        sample = bytearray(os.pread(self.descriptor, SAMPLE_BYTES, index * SAMPLE_BYTES))
        return torch.frombuffer(sample, dtype=torch.uint8)[::64].float()


def fit_model(loader):
    wait_seconds, step_end = 0, time.monotonic()
    for _ in loader:
        wait_seconds += time.monotonic() - step_end
        time.sleep(0.05)
        step_end = time.monotonic()
    return wait_seconds


loader = data.DataLoader(SampleDataset(sys.argv[1]), batch_size=4, shuffle=True, num_workers=int(sys.argv[2]))
print("timer", fit_model(loader))
