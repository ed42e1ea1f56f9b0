"""torch_checkpoint.py DIRECTORY slow|fixed: saves a checkpoint every 10 steps; a sleep replaces the GPU step."""
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import torch


def save_checkpoint(state, path):
    with open(path, "wb") as file:
        torch.save(state, file)
        file.flush()
        os.fsync(file.fileno())


def train_model(directory, is_asynchronous):
    model = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(4)))
    blocked_seconds = 0
    with ThreadPoolExecutor(1) as executor:
        for step in range(50):
            if step % 10 == 0:
                start, path = time.monotonic(), f"{directory}/step{step}.pt"
                if is_asynchronous:
                    snapshot = {name: tensor.clone() for name, tensor in model.state_dict().items()}
                    executor.submit(save_checkpoint, snapshot, path)
                else:
                    save_checkpoint(model.state_dict(), path)
                blocked_seconds += time.monotonic() - start
            time.sleep(0.035)
    return blocked_seconds


print("timer", train_model(sys.argv[1], sys.argv[2] == "fixed"))
