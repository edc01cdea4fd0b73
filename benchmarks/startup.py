"""`baod --help`, against a Python that does nothing."""

import statistics

from common import measure_process, report

if __name__ == "__main__":
    commands = (("-m", "baod_d2", "--help"), ("-c", "pass"))
    times = (statistics.median(measure_process(*command, quiet=True)[0] for _ in range(9)) for command in commands)
    report("baod --help", *times, "s")
