"""Commands and background processes, watched for crashes and sanitizer reports."""

import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from . import procfs, wait

Environment = Optional[Mapping[str, str]]

# The second line is how the servers' master processes report a crashed worker.
CRASH_REPORT = re.compile(
    r"\w+Sanitizer|runtime error:"
    r"|exited on signal|exit signal|killed (by|with) signal (?!15)|exited with code 13\d"
)

# The last is HAProxy's way to say SIGTERM.
STOPPED = (0, -signal.SIGTERM, -signal.SIGKILL, 128 + signal.SIGTERM)


def environment(extra: Environment) -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name not in ("OPENSSL_CONF", "HERMES_IDENTITY")
    }
    return {**inherited, "LC_ALL": "C", "UBSAN_OPTIONS": "print_stacktrace=1", **(extra or {})}


@dataclass(frozen=True)
class Result:
    command: str
    status: int
    output: bytes
    stderr: str

    @property
    def stdout(self) -> str:
        return self.output.decode(errors="replace")

    def __repr__(self) -> str:
        return f"{self.command} exited with {self.status}\n{self.stdout}{self.stderr}"


def run(
    *command: object,
    status: Optional[int] = 0,
    env: Environment = None,
    stdin: bytes = b"",
    cwd: Optional[Path] = None,
) -> Result:
    """Runs a command, which must exit with `status`. None allows any, but never a crash."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words,
        input=stdin,
        capture_output=True,
        env=environment(env),
        cwd=cwd,
        timeout=2 * wait.PATIENCE,
        check=False,
    )
    stderr = done.stderr.decode(errors="replace")
    result = Result(" ".join(words), done.returncode, done.stdout, stderr)
    if result.status < 0 or CRASH_REPORT.search(stderr) or status not in (None, result.status):
        raise AssertionError(result)
    return result


class Process:
    """One run of a background program. Its output goes to a log file of its own."""

    def __init__(self, command: Sequence[object], log_path: Path, env: Environment = None) -> None:
        self.log_path = log_path
        self._ended_by_test = False
        with log_path.open("ab") as log:
            self._child = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=log_path.parent,
                env=environment(env),
            )
        self.pid = self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    @property
    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def wait_for_log(self, pattern: str) -> None:
        def logged() -> bool:
            running = self.running
            found = re.search(pattern, self.log, re.MULTILINE) is not None
            assert found or running, f"exited before logging {pattern!r}:\n{self.log}"
            return found

        wait.until(logged, f"{pattern!r} in {self.log_path}")

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    def freeze(self) -> None:
        self.signal(signal.SIGSTOP)
        wait.until(lambda: procfs.is_stopped(self.pid), "the process to stop")

    def thaw(self) -> None:
        self.signal(signal.SIGCONT)

    def kill(self) -> None:
        """SIGKILL, for the process's workers too."""
        if self.running:
            self._ended_by_test = True
            workers = procfs.children(self.pid)
            self._child.kill()  # first, or it would log their deaths as crashes
            self._child.wait()
            for worker in workers:
                with suppress(ProcessLookupError):  # it has just left by itself
                    os.kill(worker, signal.SIGKILL)

    def stop(self) -> int:
        """SIGTERM. Returns the exit status."""
        if self.running:
            self._ended_by_test = True
            self.thaw()
            self.signal(signal.SIGTERM)
        try:
            return self._child.wait(wait.PATIENCE)
        except subprocess.TimeoutExpired:
            self.kill()
            raise

    def finish(self) -> None:
        """Stops the process, and fails if anything went wrong with it that no test caused."""
        status = self.stop()
        print(f"--- {self.log_path}\n{self.log[-4000:]}")  # pytest shows this after a failure
        assert self._ended_by_test, f"{self.log_path.stem} exited by itself with {status}"
        assert status in STOPPED, f"{self.log_path.stem}: {status}"
        assert not CRASH_REPORT.search(self.log), f"{self.log_path} reports a crash"
