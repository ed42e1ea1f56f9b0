"""parquet_lookup.py FILE make|slow|fixed: looks up single rows in a Parquet file of one row group."""
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

ROW_COUNT = 1_000_000


def write_table(path):
    rng = np.random.default_rng(0)
    columns = {f"value{index}": rng.integers(0, 1 << 20, ROW_COUNT) / 8 for index in range(4)}
    table = pa.table({"id": np.arange(ROW_COUNT), **columns})
    pq.write_table(table, path, compression="zstd", row_group_size=ROW_COUNT)


def find_rows(path, reads_once):
    table = pq.ParquetFile(path).read(use_threads=False) if reads_once else None
    rows = []
    for key in range(0, ROW_COUNT, ROW_COUNT // 25):
        source = table if reads_once else pq.ParquetFile(path).read(use_threads=False)
        rows.append(source.filter(pc.equal(source["id"], key)))
    return rows


path, mode = sys.argv[1:]
start = time.monotonic()
write_table(path) if mode == "make" else find_rows(path, mode == "fixed")
print("timer", time.monotonic() - start)
