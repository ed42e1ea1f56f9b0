"""lookup_service.py FILE slow|fixed: idles for a second, and then reads and hashes random records."""
import hashlib
import io
import random
import sys
import time

RECORD_BYTES = 4096


def serve_requests(file, record_count):
    read_seconds = 0
    for index in random.Random(0).sample(range(record_count), 300):
        start = time.monotonic()
        file.seek(index * RECORD_BYTES)
        record = file.read(RECORD_BYTES)
        read_seconds += time.monotonic() - start
        hashlib.pbkdf2_hmac("sha256", record, b"salt", 4000)
    return read_seconds


time.sleep(1)
with open(sys.argv[1], "rb", buffering=0) as file:
    source = io.BytesIO(file.read()) if sys.argv[2] == "fixed" else file
    print("timer", serve_requests(source, source.seek(0, io.SEEK_END) // RECORD_BYTES))
