"""pool.py METHOD: four workers each write a file, and the pool then terminates them."""
import multiprocessing
import sys


def write_output_file(index):
    with open("in", "rb") as source, open(f"out{index}", "wb") as target:
        target.write(source.read(1000 * (index + 1)))


if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(4) as pool:
        pool.map(write_output_file, range(8))
