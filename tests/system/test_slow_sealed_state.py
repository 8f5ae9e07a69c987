"""With --state-key, a node's disk is worth nothing without that file."""

import hashlib
import io
import random
from contextlib import ExitStack

import pytest
from harness import (
    errors,
    exposure,
    files,
    keys,
    leaks,
    needs,
    openssl,
    released,
    shares,
    wait,
    wire,
)
from harness.disk import Disk
from harness.process import run

SEALED = files.MAGIC + bytes([10])


def key_file(lab, contents=None):
    path = lab.file("state-key", contents or random.randbytes(32).hex().encode())
    path.chmod(0o600)
    return path


def on_disk(node, numbers):
    return leaks.find_words(
        numbers,
        [data + bytes(-len(data) % 4) for data in errors.snapshot(node.state).values()],
    )


def is_sealed(node):
    return {path.read_bytes().startswith(SEALED) for path in node.files("share-*")} == {True}


def refused(node, *flags, causes):
    with errors.untouched(node.state):
        errors.assert_explains(run(*node.command(*flags), status=1), *causes)


def assert_kept_its_share(lab, cluster, client):
    """With c stopped, b alone cannot heal a, and every signature needs a's share."""
    assert not cluster["c"].process.running
    wait.until(lambda: openssl.sign(lab, client, status=None).status == 0, "a signature")
    assert "setting it aside" not in cluster["a"].log


@pytest.fixture
def client(cluster, key):
    made = cluster.split(key)
    shares.settle(cluster)
    return made


@pytest.fixture
def state_key(lab, cluster, client):
    """Node a is sealed with it, and stopped."""
    made = key_file(lab)
    cluster["a"].restart("--state-key", made)
    cluster["a"].stop()
    return made


def test_sealing_leaves_no_8_bytes_of_a_share(lab, cluster, client):
    node = cluster["a"]
    cluster.split(keys.ec(), name="ec")
    numbers = shares.secret_parts([node])
    node.stop()
    rsa = max(node.files("share-*"), key=lambda path: path.stat().st_size)
    for prefix in ("damaged-", "discarded-", "erasing-"):
        rsa.with_name(prefix + rsa.name).write_bytes(rsa.read_bytes())
    rsa.with_name("unfinished").write_bytes(rsa.read_bytes())
    assert on_disk(node, numbers) == set(numbers)
    cluster["c"].stop()
    with ExitStack() as stack:
        # An open file outlives its name, and so shows what is left in its blocks.
        paths = [*node.files("*share-*"), node.state / "unfinished"]
        blocks = [stack.enter_context(path.open("rb")) for path in paths]
        node.start("--state-key", key_file(lab))
        assert [any(file.read()) for file in blocks] == [False] * 6
    assert on_disk(node, numbers) == set()
    assert "the state directory is sealed" in node.log
    assert "run 'hermes-dealer reshare'" in node.log
    assert_kept_its_share(lab, cluster, client)


def link_keys_of(node):
    """Its private ones. The file has a header, and then each peer's keys and its own."""
    contents = (node.state / "link-keys").read_bytes()[len(files.MAGIC) + 2 :]
    pairs, seeds = io.BytesIO(wire.read_blob(io.BytesIO(contents))[32 + 8 + 8 :]), []
    while pairs.read(32 + 8 + 32 + 8):
        seeds += [pairs.read(32) for _ in range(1 + pairs.read(1)[0])]
    return {seed.hex(): int.from_bytes(seed, "big") for seed in seeds}


def test_link_keys_are_sealed_and_go_on_working(lab, cluster, client):
    node, made = cluster["a"], key_file(lab)
    cluster.dealer("policy", "set", "--link-keys", "on")
    cluster.reshare()
    node.stop()
    clear = link_keys_of(node)
    assert len(clear) >= 2
    assert on_disk(node, clear) == set(clear)
    with (node.state / "link-keys").open("rb") as blocks:
        node.start("--state-key", made)
        assert not any(blocks.read())
    with node.frozen():
        assert on_disk(node, clear) == set()
    cluster.reshare()
    shares.settle(cluster)
    node.stop()
    assert (node.state / "link-keys").read_bytes().startswith(SEALED)

    swap(node.state / "link-keys", *node.files("share-*"))
    refused(node, "--state-key", made, causes=["link-keys: .*altered or renamed"])
    swap(node.state / "link-keys", *node.files("share-*"))
    node.start("--state-key", made, "--unseal")
    cluster.reshare()
    assert [row["link_alarms"] for row in cluster.status()["nodes"]] == [[], [], []]
    node.stop()
    assert (node.state / "owner").read_bytes()[len(files.MAGIC) + 1] == 2  # for the policy


def test_reshared_and_healed_shares_are_sealed_too(lab, cluster, client, state_key):
    node = cluster["a"]
    node.wipe()
    node.start(env={"HERMES_STATE_KEY_FILE": str(state_key)})
    shares.settle(cluster)
    assert is_sealed(node)
    cluster.reshare()
    shares.settle(cluster)
    stolen = errors.snapshot(node.state)
    cluster["c"].stop()

    node.restart("--state-key", state_key, "--unseal")
    numbers = shares.secret_parts([node])
    assert on_disk(node, numbers) == set(numbers)
    assert leaks.find_words(numbers, [d + bytes(-len(d) % 4) for d in stolen.values()]) == set()
    node.restart()
    assert_kept_its_share(lab, cluster, client)


@pytest.mark.parametrize("has_owner", [True, False])
def test_a_missing_or_wrong_key_changes_nothing(lab, cluster, client, state_key, has_owner):
    node, wrong = cluster["a"], key_file(lab)
    cluster["c"].stop()
    (node.state / "unfinished").write_bytes(b"which a start would erase")
    if not has_owner:
        (node.state / "owner").unlink()
    refused(node, causes=["is sealed", "--state-key"])
    refused(node, "--state-key", wrong, causes=["another key"])
    refused(node, "--state-key", wrong, "--unseal", causes=["another key"])
    refused(node, "--state-key", wrong, "--old-state-key", key_file(lab), causes=["another key"])
    refused(node, "--state-key", lab.path("absent"), causes=["state key", "No such file"])
    node.start("--state-key", state_key)
    assert_kept_its_share(lab, cluster, client)


def test_a_short_or_endless_key_is_refused_before_the_directory_is_made(lab, cluster):
    node = cluster["a"]
    node.wipe()
    short = key_file(lab, b"x" * 23 + b"\n" * 20)
    refused(node, "--state-key", short, causes=["23 bytes", "at least 24"])
    refused(node, "--state-key", key_file(lab, b"x" * 4097), causes=["larger than"])
    assert not node.state.exists()
    for flags in (["--unseal"], ["--old-state-key", short]):
        errors.assert_explains(run(*node.command(*flags), status=64), "needs --state-key")


def test_white_space_at_the_end_of_the_key_does_not_count(lab, cluster, state_key):
    node, text = cluster["a"], state_key.read_bytes()
    for ending in (b"\n", b"\r\n", b" \n\n"):
        node.start("--state-key", key_file(lab, text + ending))
        node.stop()
    refused(node, "--state-key", key_file(lab, text + b"0"), causes=["another key"])


def test_the_key_can_be_changed(lab, cluster, client, state_key):
    node, new = cluster["a"], key_file(lab)
    cluster["c"].stop()
    for _ in range(2):  # the flag may stay for a while
        node.start("--state-key", new, "--old-state-key", state_key)
        node.stop()
    refused(node, "--state-key", state_key, causes=["another key"])
    node.start("--state-key", new)
    assert_kept_its_share(lab, cluster, client)


@pytest.mark.parametrize("has_owner", [True, False])
def test_the_release_refuses_a_sealed_directory(lab, cluster, client, state_key, has_owner):
    node = cluster["a"]
    current, old = node.program, [released.programs().auxd]
    cluster["c"].stop()
    if not has_owner:
        (node.state / "owner").unlink()
    node.program = old
    with errors.untouched(node.state):
        said = run(*node.command(), status=1).stderr
    assert ("has format 2" if has_owner else "has no owner") in said

    node.program = current
    node.start("--state-key", state_key, "--unseal")
    node.program = old
    node.restart()
    assert_kept_its_share(lab, cluster, client)


def test_a_damaged_share_is_sealed_and_comes_back_as_it_was(lab, cluster, client):
    node, first, second = cluster["a"], key_file(lab), key_file(lab)
    numbers = shares.secret_parts([node])
    for each in cluster:
        each.stop()
    (share,) = node.files("share-*")
    damaged = files.flip_a_bit(share.read_bytes())
    share.write_bytes(damaged)
    assert on_disk(node, numbers)
    node.start("--state-key", first)
    assert not on_disk(node, numbers)
    node.restart("--state-key", second, "--old-state-key", first)
    node.restart("--state-key", second, "--unseal")
    assert [path.read_bytes() for path in node.files("*share-*")] == [damaged]


def swap(first, second):
    contents = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(contents)


def alter(first, _):
    last = -len(files.MAGIC) - files.CHECKSUM_LEN
    contents = first.read_bytes()
    first.write_bytes(files.with_byte(first, len(contents) + last, contents[last] ^ 1))


@pytest.mark.parametrize(
    ("meddle", "count"),
    [(swap, 2), (alter, 1), (lambda first, _: first.rename(f"{first}.old"), 1)],
    ids=["swapped", "altered", "renamed"],
)
def test_a_sealed_file_opens_only_whole_and_under_its_name(cluster, key, state_key, meddle, count):
    node = cluster["a"]
    node.start("--state-key", state_key)
    cluster.split(key, name="mail")
    shares.settle(cluster)
    node.stop()
    meddle(*node.files("share-*"))
    node.start("--state-key", state_key)
    assert node.log.count("altered or renamed") == len(node.files("damaged-*")) == count
    shares.settle(cluster)
    cluster.reshare()
    wait.until(lambda: not node.files("damaged-*"), "the damaged files to go with their epoch")


def test_a_failed_overwrite_of_a_sealed_share_is_remembered(lab, cluster, state_key):
    node, disk = cluster["a"], Disk(lab, "overwrite sync")
    node.start("--state-key", state_key, env=disk.env)
    cluster.reshare(status=None)
    wait.until(lambda: node.files("erasing-*"), "the attempt to erase")
    node.restart("--state-key", state_key, env=disk.env)
    wait.until(lambda: cluster.keys()["www"]["stale_holders"] == ["a"], "status to show it")
    disk.set("healthy")
    shares.settle(cluster)


def test_a_clear_copy_that_cannot_be_overwritten_shows_in_status(lab, cluster, client):
    node, disk = cluster["a"], Disk(lab, "overwrite")
    numbers = shares.secret_parts([node])
    node.restart("--state-key", key_file(lab), env=disk.env)
    assert "node a cannot write" in cluster.dealer("status", status=1).stdout
    assert on_disk(node, numbers)
    disk.set("healthy")
    shares.settle(cluster)
    assert not on_disk(node, numbers)


def test_a_full_disk_stops_the_sealing_and_loses_nothing(lab, cluster, client):
    node, made = cluster["a"], key_file(lab)
    cluster["c"].stop()
    node.stop()
    result = run(*node.command("--state-key", made), env=Disk(lab, "full").env, status=1)
    errors.assert_explains(result, "No space left")
    node.start("--state-key", made)
    assert is_sealed(node)
    assert_kept_its_share(lab, cluster, client)


def test_the_key_is_in_secret_memory_only(lab, cluster, client, state_key):
    node, text = cluster["a"], state_key.read_bytes()
    derived = hashlib.sha256(b"hermes state key\0" + text).digest()
    numbers = {"file": int.from_bytes(text, "big"), "key": int.from_bytes(derived, "big")}

    def found(env):
        node.restart("--state-key", state_key, env=env)
        cluster.reshare()
        shares.settle(cluster)
        return leaks.find_words(numbers, exposure.dump([node]))

    assert found(exposure.old_machine()) == {"key"}  # where every page can be read
    assert on_disk(node, numbers) == set()
    hidden = found({}) == set()
    if "memory protection: secret" not in node.log.rpartition("listening on")[2]:
        needs.unavailable("the kernel's memfd_secret")
    assert hidden


def test_a_key_beside_the_shares_or_open_to_others_is_warned_of(lab, cluster):
    made = key_file(lab)
    made.chmod(0o644)
    cluster["a"].restart("--state-key", made)
    assert "same filesystem" in cluster["a"].log
    assert "other users can read" in cluster["a"].log


@pytest.mark.parametrize("name", ["policies", "link-keys"])
def test_damaged_policies_or_link_keys_stop_the_node_but_a_like_name_does_not(cluster, name):
    node = cluster["a"]
    node.stop()
    (node.state / name).write_bytes(bytes(100))
    refused(node, causes=[f"/{name}: .*damaged", "node replace"])
    (node.state / name).rename(node.state / f"{name}.old")
    node.start()
    assert f"{name}.old is not the node's" in node.log
    assert (node.state / f"{name}.old").read_bytes() == bytes(100)
