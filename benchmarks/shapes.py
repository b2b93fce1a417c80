"""Write a log of an awkward shape: `python -m benchmarks.shapes NAME OUT.csv SCALE`."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

END = np.datetime64("2025-07-01", "s")
DAY = 86400


def heavy_user(rng, scale):
    count = round(2_000_000 * scale)
    return np.zeros(count, int), _apps(rng, 5000, count), _sessions(rng, 365, count)


def many_users(rng, scale):
    user = np.repeat(np.arange(round(1_000_000 * scale)), 3)
    return user, _apps(rng, 60, len(user)), rng.integers(180 * DAY, size=len(user))


def ten_years(rng, scale):
    """A hundred launches a day, and an app that is opened each morning."""
    days = 3653
    count = round(100 * days * scale)
    app = np.r_[1 + _apps(rng, 200, count), np.zeros(days, int)]
    second = np.r_[_sessions(rng, days, count), np.arange(days) * DAY + 7 * 3600]
    return np.zeros(len(app), int), app, second


def _apps(rng, kinds, count):
    popularity = 1 / np.arange(1, kinds + 1)
    return rng.choice(kinds, count, p=popularity / popularity.sum())


def _sessions(rng, days, count):
    """Seconds from the start, in bursts of about four and mostly by day."""
    sessions = count // 4 + 1
    starts = rng.integers(days, size=sessions) * DAY + rng.normal(15, 4.5, sessions) * 3600
    return (rng.choice(starts, count) + rng.exponential(240, count)).astype(int) % (days * DAY)


def _names(prefix, numbers):
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast("string"), "")


def write(shape, out, scale):
    user, app, second = shape(np.random.default_rng(0), scale)
    time = END - (second.max() // DAY + 1) * DAY + second
    log = pa.table({"user": _names("user", user), "app": _names("app", app), "time": time})
    pyarrow.csv.write_csv(log.sort_by("time"), out)


if __name__ == "__main__":
    name, out, scale = sys.argv[1:]
    shapes = {shape.__name__: shape for shape in (heavy_user, many_users, ten_years)}
    write(shapes[name], out, float(scale))
