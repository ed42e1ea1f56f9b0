"""numpy_mmap.py FILE make|slow|fixed: sums random rows of a mapped array, and then waits for something else."""
import mmap
import sys
import time

import numpy as np


def sum_rows(path, is_mapped):
    array = np.load(path, mmap_mode="r" if is_mapped else None)
    if is_mapped:
        array.base.madvise(mmap.MADV_RANDOM)  # makes the fault count independent of the device's readahead
    total = 0
    for index in np.random.default_rng(0).integers(0, len(array), 700):
        total += array[index].sum()
    return total


path, mode = sys.argv[1:]
if mode == "make":
    np.save(path, np.ones((1 << 14, 512), "f4"))
else:
    start = time.monotonic()
    sum_rows(path, mode == "slow")
    print("timer", time.monotonic() - start)
    time.sleep(1)
