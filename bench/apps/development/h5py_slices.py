"""h5py_slices.py FILE make|slow|fixed: reads slices across the compressed chunks of a cube."""
import sys
import time

import h5py
import numpy as np


def write_cube(path):
    cube = np.random.default_rng(0).integers(0, 1000, (64, 256, 256)).astype("f4")
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=cube, chunks=(1, 256, 256), compression="gzip")


def read_slices(path, cache_bytes):
    total = 0
    with h5py.File(path, rdcc_nbytes=cache_bytes) as file:
        dataset = file["x"]
        for row in range(32):
            total += dataset[:, row, :].sum()
    return total


path, mode = sys.argv[1:]
start = time.monotonic()
write_cube(path) if mode == "make" else read_slices(path, 64 << 20 if mode == "fixed" else None)
print("timer", time.monotonic() - start)
