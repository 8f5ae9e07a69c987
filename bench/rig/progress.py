"""Progress on standard error: a bar on a terminal, and otherwise a line for each experiment."""

import sys
import threading
import time

WIDTH = 28
ERASE = "\r\033[K"


class Progress:
    def __init__(self, total: int) -> None:
        self._total = total
        self._begun = 0
        self._name = ""
        self._started = time.monotonic()
        self._over = threading.Event()
        self._painter = threading.Thread(target=self._paint)

    def __enter__(self) -> "Progress":
        if sys.stderr.isatty():
            self._painter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        if sys.stderr.isatty():
            self._painter.join()

    def begin(self, name: str) -> None:
        self._begun += 1
        self._name = name
        if not sys.stderr.isatty():
            print(self._status(), file=sys.stderr, flush=True)

    def _status(self) -> str:
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        return f"{minutes}:{seconds:02} {self._begun}/{self._total} {self._name}"

    def _paint(self) -> None:
        while not self._over.wait(0.5):
            bar = "#" * (WIDTH * max(0, self._begun - 1) // self._total)
            print(f"{ERASE}[{bar:.<{WIDTH}}] {self._status()}", end="", file=sys.stderr, flush=True)
        print(ERASE, end="", file=sys.stderr, flush=True)
