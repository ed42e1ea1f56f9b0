"""zarr_chunks.py STORE CHUNK_EDGE: writes a 16 MiB array in square chunks."""
import sys
import time

import numpy as np
import zarr


def write_array(path, values, chunk_edge):
    array = zarr.create_array(path, shape=values.shape, chunks=(chunk_edge, chunk_edge), dtype="f4")
    array[:] = values


values = np.random.default_rng(0).integers(0, 1000, (2048, 2048)).astype("f4")
start = time.monotonic()
write_array(sys.argv[1], values, int(sys.argv[2]))
print("timer", time.monotonic() - start)
