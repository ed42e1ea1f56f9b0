"""A PyTorch training loop whose step is a sleep: train.py DIR WORKERS BATCH_SIZE STEP_SECONDS SECONDS.

Prints the samples per second, the utilization, and the CPU seconds per GB of this process and its workers.
"""

import itertools
import json
import os
import sys
import time
import warnings
from pathlib import Path

import torch

warnings.simplefilter("ignore")


class FileDataset(torch.utils.data.Dataset):
    def __init__(self, paths):
        self.paths = paths

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        with open(self.paths[index], "rb") as file:
            data = file.read()
            if step_seconds > 0:  # the speed comparison is on tmpfs, which has nothing to evict
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return torch.frombuffer(data, dtype=torch.uint8)


def get_cpu_seconds():
    processes = [os.getpid()] + [child.pid for child in torch.multiprocessing.active_children()]
    fields = [Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split() for pid in processes]
    return sum(int(field[11]) + int(field[12]) for field in fields) / os.sysconf("SC_CLK_TCK")


directory, worker_count, batch_size = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
step_seconds, duration = float(sys.argv[4]), float(sys.argv[5])
paths = [str(path) for path in directory.iterdir()]
loader = torch.utils.data.DataLoader(
    FileDataset(paths),
    batch_size,
    sampler=itertools.cycle(torch.randperm(len(paths)).tolist()),
    num_workers=worker_count,
    multiprocessing_context="fork",
)
warm_up_steps = 4 * worker_count
for step, batch in enumerate(loader, -warm_up_steps):
    if step == 0:
        start, initial_cpu_seconds = time.perf_counter(), get_cpu_seconds()
    elif step > 0 and step % worker_count == 0 and (seconds := time.perf_counter() - start) >= duration:
        cpu_seconds = get_cpu_seconds() - initial_cpu_seconds
        break
    if step_seconds > 0:
        time.sleep(step_seconds)
result = {
    "samples_per_s": step * batch_size / seconds,
    "accelerator_utilization": step * step_seconds / seconds,
    "cpu_seconds_per_gb": cpu_seconds / (step * batch.numel() / 1e9),
}
print(json.dumps(result))
