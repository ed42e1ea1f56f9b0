"""h5py_chunks.py FILE CHUNK_EDGE: writes a compressed image in square chunks."""
import sys
import time

import h5py
import numpy as np


def store_image(path, image, chunk_edge):
    with h5py.File(path, "w") as file:
        file.create_dataset("image", data=image, chunks=(chunk_edge, chunk_edge), compression="lzf")


image = np.random.default_rng(0).integers(0, 16, (3072, 3072), dtype="u1")
start = time.monotonic()
store_image(sys.argv[1], image, int(sys.argv[2]))
print("timer", time.monotonic() - start)
