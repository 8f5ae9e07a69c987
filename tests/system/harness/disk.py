"""The switch of tests/faults/bad_disk.c."""

from . import build
from .lab import Lab

FAULTS = {"healthy": b"-", "full": b"w", "fsync": b"s", "directory fsync": b"d"}
FAULTS |= {"overwrite": b"o", "overwrite sync": b"z"}
MESSAGES = {"full": "No space left on device", "fsync": "Input/output error"}


class Disk:
    """The disk of every process that is started with `env`."""

    def __init__(self, lab: Lab, fault: str = "healthy") -> None:
        self._switch = lab.file("disk", FAULTS[fault])
        self.env = {**build.preload(build.BAD_DISK), "HERMES_FAULT_DISK": str(self._switch)}

    def set(self, fault: str) -> None:
        with self._switch.open("r+b") as switch:
            switch.write(FAULTS[fault])
