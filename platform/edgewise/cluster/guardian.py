"""A small process that cleans up after an embedded cluster once its standard input closes.

That happens however the driver ends, SIGKILL included, which Ray's own agents would outlive.
"""

import shutil
import sys
from contextlib import suppress

import psutil


def guard(scratch: str) -> None:
    """Each line of input is the id of a process to end."""
    wards = []
    for line in sys.stdin:
        # A Process remembers its start time, so an id that is reused is not mistaken for it.
        with suppress(psutil.Error):
            wards.append(psutil.Process(int(line)))
    for process in list(wards):
        with suppress(psutil.Error):
            wards += process.children(recursive=True)
    for process in wards:
        with suppress(psutil.Error):
            process.kill()
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    guard(sys.argv[1])
