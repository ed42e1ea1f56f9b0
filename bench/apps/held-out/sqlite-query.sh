# Healthy: an analytic query on a cached database that fits SQLite's page cache.
# shellcheck shell=bash disable=SC2034
tools=(sqlite3)
slow=(sqlite3 "$DATA/points.db" 'SELECT count(*) FROM points a, points b WHERE abs(a.x - b.x) + abs(a.y - b.y) < 50')
prepare_case() {
    sqlite3 "$DATA/points.db" \
        'CREATE TABLE points AS SELECT random() % 1000 AS x, random() % 1000 AS y FROM generate_series(1, 4500)'
}
