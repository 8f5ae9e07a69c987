"""Namespaces with no name, which the kernel removes with their last process or descriptor.

So they cannot outlive a test, however it ends. A thread that enters one passes it on to the
sockets, threads and processes that it makes.
"""

import ctypes
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from . import needs
from .lab import Lab
from .process import Result, run

CLONE_FS, CLONE_NEWNS, CLONE_NEWNET = 0x200, 0x20000, 0x40000000
LIBC = ctypes.CDLL(None, use_errno=True)


def _open_current(kind: str) -> int:
    return os.open(f"/proc/thread-self/ns/{kind}", os.O_RDONLY)


def _unshare(flags: int) -> None:
    needs.root("to make namespaces")
    if LIBC.unshare(flags) != 0:
        needs.missing(f"cannot make a namespace here: {os.strerror(ctypes.get_errno())}")


def _enter(namespace: int) -> None:
    if LIBC.setns(namespace, 0) != 0:
        raise OSError(ctypes.get_errno(), "cannot enter a namespace")


@contextmanager
def _returning_to_this_network() -> Iterator[None]:
    home = _open_current("net")
    try:
        yield
    finally:
        if not os.path.samestat(os.fstat(home), os.stat("/proc/thread-self/ns/net")):
            _enter(home)
        os.close(home)


class Namespace:
    """A network namespace that has only a loopback interface of its own."""

    def __init__(self, lab: Lab) -> None:
        with _returning_to_this_network():
            _unshare(CLONE_NEWNET)
            self._descriptor = _open_current("net")
        lab.callback(os.close, self._descriptor)
        self.path = f"/proc/{os.getpid()}/fd/{self._descriptor}"
        self.ip("link set lo up")

    @contextmanager
    def entered(self) -> Iterator[None]:
        with _returning_to_this_network():
            _enter(self._descriptor)
            yield

    def run(self, program: str, *arguments: object, stdin: str = "") -> Result:
        with self.entered():
            return run(needs.program(program), *arguments, stdin=stdin.encode())

    def ip(self, *commands: str) -> None:
        self.run("ip", "-batch", "-", stdin="\n".join([*commands, ""]))


@contextmanager
def private_mounts(lab: Lab) -> Iterator[None]:
    home, root, directory = _open_current("mnt"), os.open("/", os.O_RDONLY), os.getcwd()
    lab.callback(os.close, home)
    lab.callback(os.close, root)
    _unshare(CLONE_NEWNS)
    try:
        run("mount", "--make-rprivate", "/")
        yield
    finally:
        _unshare(CLONE_FS)  # a thread cannot leave while others share its working directory
        _enter(home)
        os.fchdir(root)  # entering a mount namespace ends any chroot
        os.chroot(".")
        os.chdir(directory)


@contextmanager
def private_files(lab: Lab, texts: Mapping[str, str]) -> Iterator[None]:
    """Covers each path in a mount namespace. The machine's own files stay as they are."""
    with private_mounts(lab):
        for path, text in texts.items():
            cover = lab.file(Path(path).name, text.encode())
            cover.chmod(0o644)
            run("mount", "--bind", cover, path)
        yield


def private_hosts_file(lab: Lab, text: str) -> AbstractContextManager[None]:
    return private_files(lab, {"/etc/hosts": text})


@contextmanager
def small_disk(lab: Lab, kilobytes: int) -> Iterator[Path]:
    """A filesystem that only this thread and the processes that it starts can see."""
    directory = lab.folder("small-disk")
    with private_mounts(lab):
        run("mount", "-t", "tmpfs", "-o", f"size={kilobytes}k", "small", directory)
        yield directory
