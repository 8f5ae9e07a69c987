"""Resharing uses up no disk, memory or descriptors. HERMES_RESHARES makes the run longer."""

import os

from harness import build, openssl, procfs, shares, wait

RESHARES = int(os.environ.get("HERMES_RESHARES", "100"))
WARM_UP = 30

# The heap's high-water mark depends on how many links happen to overlap, at 50 KiB or so each.
MEMORY_SLACK = 256 * 1024


def disk_use(node):
    return sorted(path.stat().st_size for path in node.files())


def memory(node):
    return procfs.private_memory(node.process.pid)


def descriptors(node):
    return procfs.descriptor_count(node.process.pid)


def reshare(cluster, count):
    """The D-RSA key joins every fifth pass, which keeps the long run affordable."""
    for number in range(count):
        cluster.reshare("needs-2", *["needs-3"] * (number % 5 == 0))
    shares.settle(cluster)


def test_disk_memory_and_descriptors_stay_flat(lab, cluster, key):
    key_files = [cluster.split(key, threshold=k, name=f"needs-{k}") for k in (2, 3)]
    reshare(cluster, WARM_UP)
    before = {node: (disk_use(node), memory(node), descriptors(node)) for node in cluster}
    reshare(cluster, RESHARES)

    for node, (disk, held, opened) in before.items():
        print(
            f"node {node.name}: disk {sum(disk)} -> {sum(disk_use(node))} bytes, "
            f"memory {held // 1024} -> {memory(node) // 1024} KiB, "
            f"descriptors {opened} -> {descriptors(node)}"
        )
        assert disk_use(node) == disk
        wait.until(lambda n=node, most=opened: descriptors(n) <= most, "the last links to close")
        # A sanitizer holds on to freed memory, and makes its own search for leaks at exit.
        if not build.sanitizer_runtimes():
            assert memory(node) <= held + MEMORY_SLACK

    assert cluster.keys()["needs-2"]["epoch"] > WARM_UP + RESHARES
    assert cluster.keys()["needs-3"]["epoch"] > (WARM_UP + RESHARES) // 5
    for key_file in key_files:
        openssl.assert_signs_like(lab, key_file, key)
