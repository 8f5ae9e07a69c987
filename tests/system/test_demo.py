"""scripts/demo, run as a user would, on this build."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest
from harness import build, needs
from harness.nginx import MODULE
from harness.process import run

PAGE = "Hello over TLSv1."


@pytest.fixture
def scratch(tmp_path):
    """The demo's TMPDIR. Whatever a test does, nothing in it is left running."""
    folder = tmp_path / "with space"
    folder.mkdir()
    yield folder
    for stop in folder.glob("*/stop"):
        subprocess.run([stop], check=True)


def demo(scratch, *arguments, status=0):
    needs.program("nginx")
    env = {**build.host_environment(), "HERMES_BUILD": str(build.BUILD), "TMPDIR": str(scratch)}
    return run(build.SOURCE / "scripts/demo", *arguments, env=env, status=status)


def processes_in(folder):
    def names_folder(process):
        try:
            return os.fsencode(folder) in (process / "cmdline").read_bytes()
        except OSError:
            return False

    return [process for process in Path("/proc").glob("[0-9]*") if names_folder(process)]


def nginx_in(folder):
    return [each for each in processes_in(folder) if (each / "comm").read_text() == "nginx\n"]


def assert_nothing_is_left(scratch):
    assert not list(scratch.iterdir())
    assert not processes_in(scratch)


def own_files(folder, name, algorithm="rsa:2048"):
    key, cert = folder / f"{name} key.pem", folder / f"{name} cert.pem"
    request = f"req -x509 -newkey {algorithm} -passout pass:secret -subj /CN={name}.example"
    run("openssl", *request.split(), "-keyout", key, "-out", cert)
    return key, cert


@pytest.mark.parametrize(
    ("arguments", "mode"),
    [((), "t-rsa"), (("--type", "ec"), "ecdsa"), (("--type", "ed25519"), "ed25519")],
)
def test_it_serves_with_every_node_and_with_one_down_and_cleans_up(scratch, arguments, mode):
    before, after = demo(scratch, *arguments).stdout.split("Stopping node a")
    assert f"({mode}, threshold 2)" in before
    assert PAGE in before.split("Reshared key www: epoch 2")[1]
    assert PAGE in after
    assert ("With ngx_hermes_module.so" in before) == MODULE.exists()
    assert_nothing_is_left(scratch)


def test_keep_leaves_it_running_and_its_suggestions_work(scratch):
    lines = demo(scratch, "--keep").stdout.split("leaving everything running")[1].splitlines()
    fetch, status, _, logs, stop = (shlex.split(line) for line in lines[2::2])
    assert len(processes_in(scratch)) >= 4
    assert list(scratch.glob("*/www.key"))
    assert not list(scratch.glob("*/www.pem"))
    maps = "".join((process / "maps").read_text() for process in nginx_in(scratch))
    assert (MODULE.name in maps) == MODULE.exists()
    assert PAGE in run(*fetch).stdout
    assert "www" in run(*status).stdout
    run(*logs)
    run(*stop)
    assert_nothing_is_left(scratch)


@pytest.mark.parametrize("algorithm", ["rsa:2048", "ec -pkeyopt ec_paramgen_curve:P-384"])
def test_it_takes_the_users_key_and_leaves_it_alone(scratch, tmp_path, algorithm):
    key, cert = own_files(tmp_path, "mine", algorithm)
    contents = key.read_bytes(), cert.read_bytes()
    result = demo(scratch, "--key", key, "--cert", cert, "--passin", "pass:secret")
    assert result.stdout.count(PAGE) == 3
    assert (key.read_bytes(), cert.read_bytes()) == contents
    assert_nothing_is_left(scratch)


def test_a_certificate_for_another_key_fails_cleanly(scratch, tmp_path):
    key, _ = own_files(tmp_path, "mine")
    _, cert = own_files(tmp_path, "other")
    result = demo(
        scratch, "--keep", "--key", key, "--cert", cert, "--passin", "pass:secret", status=1
    )
    assert "certificate" in result.stderr
    assert key.exists()
    assert_nothing_is_left(scratch)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("--nonsense", 64, "unknown argument"),
        ("--type dsa", 64, "rsa, ec or ed25519"),
        ("--type ec --key mine.pem", 64, "only for a key that the demo makes"),
        ("--key", 64, "needs a value"),
        ("--key absent.pem", 64, "go together"),
        ("--key absent.pem --cert absent.crt", 1, "cannot read absent.pem"),
    ],
)
def test_wrong_arguments_are_explained(scratch, arguments, status, words):
    assert words in demo(scratch, *arguments.split(), status=status).stderr
    assert_nothing_is_left(scratch)
