"""sqlite_inserts.py DATABASE slow|fixed: inserts rows with a commit for each, or in one transaction."""
import sqlite3
import sys


def insert_rows(connection):
    for index in range(200):
        connection.execute("INSERT INTO samples VALUES (?, ?)", (index, index / 7))


connection = sqlite3.connect(sys.argv[1], isolation_level="DEFERRED" if sys.argv[2] == "fixed" else None)
connection.execute("CREATE TABLE samples (id INTEGER, value REAL)")
insert_rows(connection)
connection.commit()
