"""xarray_series.py FILE make|slow|fixed: reads time series from a netCDF variable that is chunked by time step."""
import sys
import time

import netCDF4  # noqa: F401 (imported before the timer starts)
import numpy as np
import xarray


def write_field(path):
    field = np.random.default_rng(0).integers(0, 1000, (400, 180, 360)).astype("f4")
    dataset = xarray.Dataset({"T": (("time", "y", "x"), field)})
    dataset.to_netcdf(path, encoding={"T": dict(zlib=True, complevel=1, chunksizes=(1, 180, 360))})


def read_series(path, loads_once):
    variable = xarray.open_dataset(path, engine="netcdf4")["T"]
    if loads_once:
        variable = variable.load()
    return [float(variable[:, index, index].mean()) for index in range(8)]


path, mode = sys.argv[1:]
start = time.monotonic()
write_field(path) if mode == "make" else read_series(path, mode == "fixed")
print("timer", time.monotonic() - start)
