"""Imports pandas and summarizes a small table."""
import pandas

print(pandas.DataFrame({"x": range(1000)}).describe())
