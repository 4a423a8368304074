"""What the Python programs share."""

import time


def measure(samples, work, count=1):
    """The microseconds that `work` takes for each of its `count` operations, after one run to warm up."""
    work()
    times = []
    for _ in range(samples):
        start = time.perf_counter()
        result = work()
        times.append((time.perf_counter() - start) * 1e6 / count)
        del result
    return times


def measure_calls(samples, operation, count, wait):
    """The microseconds of each of `count` calls, with a result that is dropped at once, and one wait at the end."""

    def sample():
        for _ in range(count):
            operation()
        wait()

    return measure(samples, sample, count)
