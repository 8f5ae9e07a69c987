"""Continuous handshakes in the background, none of which may fail."""

import itertools
import threading

from . import tls, wait


class Load:
    """A context manager. Handshakes are flowing when its body starts and after the body ends."""

    def __init__(self, server: tls.Server, clients: int = 2) -> None:
        self.successes = 0
        self.failures: list[Exception] = []
        self._server = server
        self._lock = threading.Lock()
        self._done = threading.Event()
        self._clients = [threading.Thread(target=self._run, daemon=True) for _ in range(clients)]

    def _run(self) -> None:
        for version in itertools.cycle(tls.VERSIONS):
            if self._done.is_set():
                return
            try:
                self._server.handshake(version)
            except Exception as failure:  # the test's own thread reports it
                self.failures.append(failure)
                return
            with self._lock:
                self.successes += 1

    def _assert_no_failure(self) -> None:
        assert not self.failures, f"after {self.successes} handshakes: {self.failures}"

    def advance(self, handshakes: int = 20) -> None:
        """Waits for that many more handshakes."""
        goal = self.successes + handshakes
        wait.until(lambda: self.failures or self.successes >= goal, f"{handshakes} handshakes")
        self._assert_no_failure()

    def __enter__(self) -> "Load":
        for client in self._clients:
            client.start()
        try:
            self.advance()
        except BaseException:
            self._done.set()
            raise
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                self.advance()
        finally:
            self._done.set()
            for client in self._clients:
                client.join()
        if failure is None:
            self._assert_no_failure()
