"""pandas_export.py FILE slow|fixed: exports a table of doubles as CSV or as Parquet."""
import sys
import time

import numpy as np
import pandas
import pyarrow.parquet  # noqa: F401 (imported before the timer starts)


def export_table(table, path, is_text):
    if is_text:
        table.to_csv(path)
    else:
        table.to_parquet(path)


table = pandas.DataFrame(np.random.default_rng(0).random((200_000, 8)), columns=list("abcdefgh"))
start = time.monotonic()
export_table(table, sys.argv[1], sys.argv[2] == "slow")
print("timer", time.monotonic() - start)
