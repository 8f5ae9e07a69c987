"""What /proc says about a process that the test started."""

import errno
import mmap
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from . import build, needs

TCP_ESTABLISHED = "01"
TCP_CLOSE_WAIT = "08"
SHADOW_SIZE_MIN = 1 << 27
PAGE = mmap.PAGESIZE
UNREADABLE = "needs root to look into a process that forbids tracing"


def _status(pid: int, field: str) -> str:
    text = Path(f"/proc/{pid}/status").read_text(errors="replace")
    return re.findall(rf"^{field}:\s+(\S+)", text, re.MULTILINE)[0]


def is_stopped(pid: int) -> bool:
    """Each thread stops only when it next gets a processor."""
    try:
        threads = [int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()]
        return all(_status(thread, "State") == "T" for thread in threads)
    except (FileNotFoundError, ProcessLookupError):  # a thread has just ended
        return False


def user_id(pid: int) -> int:
    return int(_status(pid, "Uid"))


def thread_count(pid: int) -> int:
    return int(_status(pid, "Threads"))


def children(pid: int) -> set[int]:
    return {int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()}


def open_files(pid: int) -> list[str]:
    targets = []
    try:
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                targets.append(str(descriptor.readlink()))
    except PermissionError:
        needs.missing(UNREADABLE)
    return targets


def connections(pid: int, states: tuple[str, ...] = (TCP_ESTABLISHED,)) -> set[tuple[int, int]]:
    """The local and remote port of each of the process's IPv4 connections in these states."""
    files = set(open_files(pid))
    rows = [line.split() for line in Path(f"/proc/{pid}/net/tcp").read_text().splitlines()[1:]]
    return {
        (int(row[1][-4:], 16), int(row[2][-4:], 16))
        for row in rows
        if row[3] in states and f"socket:[{row[9]}]" in files
    }


def _touched(pagemap: int, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The address and size of each run of pages that are present or swapped out."""
    entries = os.pread(pagemap, (end - start) // PAGE * 8, start // PAGE * 8)
    top_bytes = entries[7::8] if sys.byteorder == "little" else entries[::8]
    for run in re.finditer(rb"[\x40-\xff]+", top_bytes):
        yield start + run.start() * PAGE, len(run[0]) * PAGE


def memory(pid: int) -> Iterator[bytes]:
    """All writable memory that is in use and that the kernel hands over, but for a sanitizer's
    terabytes of shadow memory."""
    try:
        with (
            open(f"/proc/{pid}/mem", "rb", buffering=0) as contents,
            open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap,
        ):
            maps = Path(f"/proc/{pid}/maps").read_text()
            for first, last in re.findall(r"^(\w+)-(\w+) rw", maps, re.MULTILINE):
                start, end = int(first, 16), int(last, 16)
                if end - start >= SHADOW_SIZE_MIN and build.sanitizer_runtimes():
                    continue
                for address, size in _touched(pagemap.fileno(), start, end):
                    yield _read(contents.fileno(), address, size)
    except PermissionError:
        needs.missing(UNREADABLE)


def _read(contents: int, address: int, size: int) -> bytes:
    try:
        return os.pread(contents, size, address)
    except OSError as error:
        if error.errno != errno.EIO:  # secret pages, or ones that were unmapped just now
            raise
        return b""


def descriptor_count(pid: int) -> int:
    try:
        return len(os.listdir(f"/proc/{pid}/fd"))
    except PermissionError:
        needs.missing(UNREADABLE)


def private_memory(pid: int) -> int:
    """Bytes of heap and stack that the process has touched, swapped out or not."""
    return 1024 * (int(_status(pid, "RssAnon")) + int(_status(pid, "VmSwap")))


def peak_mebibytes(pid: int) -> float:
    """The most that was ever resident, with shared libraries."""
    return int(_status(pid, "VmHWM")) / 1024
