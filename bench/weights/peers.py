"""Prints the bytes per second of a peer.

peers.py save DIRECTORY PARAMETERS   torch.save of a model file and an optimizer file; the best of three
peers.py load FILE                   writes FILE with the safetensors library, and then loads it cold
"""
import os
import sys
import time

import safetensors.torch
import torch


def create_tensors(size, dtype):
    return {f"layer.{i}": torch.randn(size // 16 // dtype.itemsize).to(dtype) for i in range(16)}


def measure_save_rate(directory, parameter_count):
    states = {
        f"{directory}/model.pt": create_tensors(2 * parameter_count, torch.bfloat16),
        f"{directory}/optimizer.pt": create_tensors(12 * parameter_count, torch.float32),
    }
    rates = []
    for _ in range(3):
        start = time.perf_counter()
        for path, state in states.items():
            torch.save(state, path)
        rates.append(14 * parameter_count / (time.perf_counter() - start))
        for path in states:
            os.remove(path)
    return max(rates)


def measure_load_rate(path):
    safetensors.torch.save_file(create_tensors(256 << 20, torch.bfloat16), path)
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    start = time.perf_counter()
    for tensor in safetensors.torch.load_file(path).values():
        tensor.clone()  # the tensors are mapped, and are read only when they are used
    return os.path.getsize(path) / (time.perf_counter() - start)


print(measure_save_rate(sys.argv[2], int(sys.argv[3])) if sys.argv[1] == "save" else measure_load_rate(sys.argv[2]))
