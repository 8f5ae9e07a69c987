"""The dealer destroys and strands nothing, and reads files however they were saved."""

import base64
import json
import os
import signal
import struct
import subprocess
import time

import pytest
from harness import build, custody, errors, files, needs, wait
from harness.cluster import Cluster
from harness.process import environment, run

NOBODY = 65534
BOM = b"\xef\xbb\xbf"
ACL = "system.posix_acl_access"

# Each with the cause that `check` names, if OpenSSL cannot read that form.
FORMS = {
    "yaml": (lambda pem: b"key: |\n" + b"".join(b"  " + s for s in pem.splitlines(True)), "indent"),
    "windows": (lambda pem: BOM + pem.replace(b"\n", b"\r\n"), None),
    "mac": (lambda pem: pem.replace(b"\n", b"\r"), "carriage return"),
    "utf-16": (lambda pem: pem.decode().encode("utf-16"), "UTF-16"),
    "json": (lambda pem: json.dumps({"key": pem.decode()}).encode(), "backslashes"),
    "base64": (lambda pem: base64.b64encode(pem) + b"\n", "base64"),
}


def dealer(*arguments, **options):
    return run(build.DEALER, *arguments, **options)


def update(*arguments, status=0):
    return json.loads(dealer("update", "--json", *arguments, status=status).stdout)


def renewed(lab, path):
    out = lab.path("renewed")
    dealer("update", path, "--out", out)
    return out.read_bytes()


def change_roster(cluster):
    cluster.dealer("cron", "replace", "--out", cluster.lab.path("cron.pem"))


def ownership(path):
    status = path.stat()
    return status.st_uid, status.st_gid, status.st_mode & 0o7777


def test_update_in_place_changes_only_the_blocks_of_hermes(lab, cluster, key):
    first, second = cluster.split(key), cluster.grant("second")
    parts = (first, second, cluster["a"].identity)

    def joined(one, two, role):
        return b"Hermes notes\n" + key.cert.read_bytes() + one + b"between\n" + two + one + role

    before = joined(*(path.read_bytes() for path in parts))
    saved = {lab.file(name, form(before)): form for name, (form, _) in FORMS.items()}
    der = lab.file("der", files.decode(first.read_bytes()))
    forced = lab.file("forced", before)
    inodes = [path.stat().st_ino for path in saved]
    with errors.untouched(cluster.directory):
        assert update("--in-place", *saved, der, cluster.admin)["changed"] is False
    assert [path.stat().st_ino for path in saved] == inodes

    change_roster(cluster)
    after = joined(*(renewed(lab, path) for path in parts))
    assert after != before
    bad = lab.file("bad", first.read_bytes()[:-200])
    result = update("--in-place", bad, *saved, key.cert, der, status=1)
    assert result["changed"] is True
    assert [row["file"] for row in result["files"] if "error" in row] == [str(bad), str(key.cert)]
    for path, form in saved.items():
        assert path.read_bytes() == form(after), path
    assert der.read_bytes() == files.decode(renewed(lab, first))
    cluster.update(forced)
    assert forced.read_bytes() == after

    for source, warns in ((forced, True), (first, False)):
        said = dealer("update", source, "--out", lab.path("copy")).stderr
        assert ("lacks the other blocks" in said) == warns
    copy = (first, "--out", lab.path("copy"), "--ensure")
    assert [update(*copy)["changed"] for _ in range(2)] == [True, False]


def test_owners_links_and_acls_outlast_a_rewrite(lab, cluster):
    needs.root("to give a file away")
    key_file = custody.generate(cluster)
    plain, linked = (lab.file(name, key_file.read_bytes()) for name in ("plain", "linked"))
    symbolic, hard = lab.path("symbolic"), lab.path("hard")
    symbolic.symlink_to(plain)
    os.link(linked, hard)
    for path in (plain, linked, cluster.cron):
        os.chown(path, NOBODY, NOBODY)
        path.chmod(0o640)
    rows = [(1, 6, -1), (2, 4, 33), (4, 0, -1), (16, 4, -1), (32, 0, -1)]  # user 33 may read
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *row) for row in rows)
    try:
        os.setxattr(plain, ACL, acl)
    except OSError:
        needs.unavailable("ACLs")

    cluster.dealer("cron", "replace", "--out", cluster.cron, "--force")
    cluster.update(symbolic)
    cluster.update(linked)
    assert symbolic.is_symlink()
    assert plain.read_bytes() == hard.read_bytes() == renewed(lab, key_file)
    assert plain.read_bytes() != key_file.read_bytes()
    assert {ownership(path) for path in (plain, linked, cluster.cron)} == {(NOBODY, NOBODY, 0o640)}
    assert os.getxattr(plain, ACL) == acl

    planted = lab.file("planted", b"")
    os.chown(planted, NOBODY, NOBODY)
    copied = dealer("update", cluster.admin, "--out", planted, "--force")
    assert ownership(planted) == (0, 0, 0o600)
    assert f"belonged to {NOBODY}" in copied.stderr


def test_init_keeps_every_old_file(tmp_path):
    command = ("init", "--out", tmp_path, "a=127.0.0.1:1", "b=127.0.0.1:2")
    dealer(*command)
    assert "--force" not in dealer(*command, status=1).stderr
    for number in (1, 2):
        old = {path: path.read_bytes() for path in tmp_path.glob("*.pem")}
        assert f"admin.pem.old-{number}" in dealer(*command, "--force").stderr
        for path, contents in old.items():
            aside = tmp_path / f"{path.name}.old-{number}"
            assert aside.read_bytes() == contents != path.read_bytes()
            assert ownership(aside)[2] == 0o600


def test_force_keeps_what_cannot_be_made_again(lab, cluster, key):
    key_file = cluster.split(key)
    cases = [
        (key_file, cluster.admin.read_bytes(), True),
        (key_file, key.path.read_bytes(), True),
        (key_file, files.decode(key.path.read_bytes()), True),
        (key_file, key.cert.read_bytes() + key_file.read_bytes(), True),
        (cluster["a"].identity, cluster["b"].identity.read_bytes(), True),
        (key_file, cluster.grant("other").read_bytes(), False),
    ]
    for source, old, is_kept in cases:
        out = lab.file("out", old)
        result = dealer("update", source, "--out", out, "--force")
        assert out.read_bytes() == source.read_bytes()
        kept = [path.read_bytes() for path in lab.directory.glob(f"{out.name}.*")]
        assert kept == [old] * is_kept
        assert (f"{out}.old-1" in result.stderr) == is_kept


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE])
def test_a_late_signal_leaves_no_change_without_its_file(lab, cluster, key, number):
    def interrupt(*command):
        out = lab.folder("out") / "file"
        words = (build.DEALER, "--identity", cluster.admin, *command, "--out", out)
        unread, broken_pipe = os.pipe()
        os.close(unread)
        # Unlike a shell's background job, it must not start with the signal ignored.
        with subprocess.Popen(
            ["env", "--default-signal", *map(str, words)],
            env=environment(None),
            stdout=broken_pipe,
            stderr=broken_pipe,
        ) as process:
            os.close(broken_pipe)
            deadline = time.monotonic() + wait.PATIENCE
            while not os.listdir(out.parent):  # without a pause, since the change is quick
                assert time.monotonic() < deadline
            process.send_signal(number)
        assert process.returncode in (-number, -signal.SIGPIPE)
        assert os.listdir(out.parent) == [out.name]
        return out

    custody.assert_signs(
        cluster,
        interrupt("split", key.path, "--name", "www", "--threshold", 2),
        interrupt("keygen", "--name", "ec", "--threshold", 2),
        interrupt("grant", "www", "--client", "second"),
    )
    cluster.dealer("status", identity=interrupt("cron", "replace"))
    assert "node d" in interrupt("node", "add", f"d=127.0.0.1:{lab.port()}").read_text()
    assert "node d" in interrupt("node", "replace", "d").read_text()


def test_every_form_of_a_file_reads_like_the_clean_one(lab, key):
    cluster = Cluster(lab)
    for node, name in zip(cluster, ("yaml", "utf-16", "base64"), strict=True):
        node.identity.write_bytes(FORMS[name][0](node.identity.read_bytes()))
    key_file = cluster.start().split(key)
    description = lab.path("cluster.pem")
    cluster.dealer("describe", "--out", description)
    for name, (form, cause) in FORMS.items():
        admin, untidy_key, certificate, untidy_description = (
            lab.file(name, form(path.read_bytes()))
            for path in (cluster.admin, key_file, key.cert, description)
        )
        cluster.dealer("status", identity=admin)
        dealer("admin", "new", "--cluster", untidy_description, "--out", lab.path("admin"))
        dealer("check", key_file, "--cert", certificate, env=lab.provider_env)
        assert renewed(lab, untidy_key) == key_file.read_bytes()
        checked = dealer("check", untidy_key, env=lab.provider_env, status=1 if cause else 0)
        if cause:
            errors.assert_explains(checked, "intact, but OpenSSL cannot parse it", cause)


def test_a_passphrase_file_may_be_untidy(lab, cluster, key):
    secret = "s\u00e9same \u4e0a"
    line = secret.encode() + b"\n"

    def split(encrypted_with, given, status=0):
        source, out = lab.path("encrypted.pem"), lab.path("key")
        passout, passin = (f"file:{lab.file('pass', text)}" for text in (encrypted_with, given))
        run("openssl", "pkey", "-in", key.path, "-aes128", "-passout", passout, "-out", source)
        flags = ("--name", out.name, "--threshold", 2, "--out", out, "--passin", passin)
        return cluster.dealer("split", source, *flags, status=status)

    wide = f"{secret}\r\n".encode("utf-16")
    for given in (BOM + line, wide, b"  " + line, secret.encode() + b" \r"):
        split(line, given)
    for exact in (BOM + line, b" " + line, secret.encode() + b"\r\n"):
        split(exact, exact)
    errors.assert_explains(split(line, b"title\n" + line, status=1), "wrong", "first line")

    role = lab.file("admin.pem", b"above\n" + cluster.admin.read_bytes())
    passout = ("--passout", f"file:{lab.file('pass', wide)}")
    passin = ("--passin", f"file:{lab.file('pass', BOM + line)}")
    assert update("--in-place", role, *passout)["changed"] is True
    assert update("--in-place", role, "--ensure", *passin, *passout)["changed"] is False
    change_roster(cluster)
    assert update("--in-place", role, "--passin", f"pass:{secret}")["changed"] is True
    assert role.read_text().startswith("above\n")
    assert "BEGIN HERMES ENCRYPTED IDENTITY" in role.read_text()


def test_a_state_key_may_be_untidy(lab, cluster):
    node = cluster["a"]
    node.stop()
    text = b"0123456789abcdef" * 4 + b"\n"
    for form in (text, BOM + text, b"  " + text, text.decode().encode("utf-16")):
        node.start("--state-key", lab.file("state.key", form))
        node.stop()
    other = node.command("--state-key", lab.file("state.key", b"f" + text))
    assert "sealed with another key" in run(*other, status=1).stderr
