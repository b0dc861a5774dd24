"""Writes our formats as docs/recordings.md and trace-file.md describe them, far faster than time passes."""

import contextlib
import sqlite3
import struct

NS = 10**9
DAY = 86_400
BATCH_SECONDS = 1200
WATTS = 300


def number(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + number(value >> 7)


def text(value):
    return number(len(value)) + value


def zstd(content):
    """A frame whose blocks are stored as they are, or as one repeated byte."""
    frame = [b"\x28\xb5\x2f\xfd\xe0", struct.pack("<Q", len(content))]
    for start in range(0, len(content), 1 << 17):
        block = content[start : start + (1 << 17)]
        repeats, is_last = not block.strip(block[:1]), start + len(block) == len(content)
        frame += [
            (len(block) << 3 | repeats << 1 | is_last).to_bytes(3, "little"),
            block[:1] if repeats else block,
        ]
    return b"".join(frame)


def packed(content):
    return text(zstd(content))


def recorded_block(size):
    """A frame of `trace record` that unpacks to that size, and holds one text."""
    frame = zstd(bytes(5) + text(b"x" * (size - 5 - len(number(size)))))
    return struct.pack("<I", len(frame)) + frame


NAMES = [b"time_ns", b"interval_ns", b"power_watts"]


def column(name, first, step=0, rows=1):
    values = b"\0\0" + number(2 * first) + number(2 * step) + (b"\1\2\0" + bytes(rows - 1) if step else b"")
    return bytes([NAMES.index(name), 0, 0, 0]) + text(values)


def track(kind, rows, columns, attributes=b""):
    return text(kind) + text(attributes) + b"\0" + number(rows) + number(len(columns)) + b"".join(columns)


def chunk(first_ns, step_ns, rows, more_tracks=()):
    """One card that draws a steady power."""
    times = [column(b"time_ns", first_ns, step_ns, rows), column(b"interval_ns", step_ns)]
    card = track(b"card", rows, [column(b"power_watts", WATTS)], text(b"index") + text(b"0"))
    sections = {b"time": [track(b"time", rows, times)], b"gpu:0": [card, *more_tracks]}
    directory = number(rows) + text(b"".join(map(text, NAMES))) + text(b"".join(map(text, sections)))
    bodies = (packed(number(len(tracks)) + b"".join(tracks)) + b"\0" for tracks in sections.values())
    return packed(directory) + b"".join(bodies)


@contextlib.contextmanager
def opened(path):
    with contextlib.closing(sqlite3.connect(path, timeout=60)) as database, database:
        yield database


def create(path):
    path.parent.mkdir(exist_ok=True)
    with opened(path) as database:
        database.executescript("""
            PRAGMA auto_vacuum = INCREMENTAL; PRAGMA application_id = 0x47505559; PRAGMA user_version = 1;
            CREATE TABLE chunks(id INTEGER PRIMARY KEY, batch INTEGER NOT NULL, step_ns INTEGER NOT NULL,
              first_ns INTEGER NOT NULL, last_ns INTEGER NOT NULL, data BLOB NOT NULL);
            CREATE INDEX chunks_by_batch ON chunks(batch, step_ns, first_ns, last_ns);
            CREATE TABLE events(id INTEGER PRIMARY KEY, time_ns INTEGER NOT NULL, kind TEXT NOT NULL,
              gpu INTEGER, message TEXT NOT NULL, details BLOB NOT NULL);
            CREATE INDEX events_by_time ON events(time_ns);
            CREATE TABLE facts(name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
        """)
    return path


def add_event(database, second):
    database.execute("INSERT INTO events VALUES(NULL, ?, 'gpu_state', 0, 'made up', x'')", [second * NS])


def add_batch(database, start, frame_bytes=0, rollup_bytes=0):
    """From that second: frames, unless `frame_bytes` is None, their roll-ups, and an event.

    A chunk reaches its size through bytes after its last field, which a reader skips.
    """
    (batch,) = database.execute("SELECT coalesce(max(batch), 0) + 1 FROM chunks").fetchone()
    for step, size in (1, frame_bytes), (60, rollup_bytes), (600, 0):
        if size is not None:
            data = chunk((start + step) * NS, step * NS, BATCH_SECONDS // step).ljust(size, b"\xaa")
            row = batch, step * NS * (step > 1), (start + 1) * NS, (start + BATCH_SECONDS) * NS, data
            database.execute("INSERT INTO chunks VALUES(NULL, ?, ?, ?, ?, ?)", row)
    add_event(database, start + BATCH_SECONDS)


def oldest(path):
    """The seconds at which the oldest frames, roll-ups and event end."""
    with opened(path) as database:
        queries = ["last_ns) FROM chunks WHERE step_ns = 0", "last_ns) FROM chunks", "time_ns) FROM events"]
        return [database.execute(f"SELECT min({query}").fetchone()[0] // NS for query in queries]
