"""Activation adds Hermes to the system's OpenSSL configuration, and changes nothing else."""

import json
import os
import re
import shutil
import struct
import tempfile
from pathlib import Path

import pytest
from harness import build, errors, needs, openssl, ports
from harness.activation import PLAIN, dealer, install_module, private_system
from harness.cluster import Cluster
from harness.nginx import Nginx
from harness.process import run

NOBODY = 65534
AS_NOBODY = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
BANNED = "ECDHE-RSA-AES128-GCM-SHA256"
TLS_POLICY = f"CipherString = DEFAULT:!{BANNED}\nGroups = P-384\n"
REQUESTS = """
[req]
distinguished_name = none
x509_extensions = authority
[none]
[authority]
basicConstraints = critical,CA:true
"""
WITH_POLICY = "ssl_conf = tls\n[tls]\nsystem_default = rules\n[rules]\n" + TLS_POLICY + REQUESTS

# Each has that policy, and the providers that its key lists.
SYSTEMS = {
    "default": PLAIN + WITH_POLICY,
    "default legacy": f"""
        openssl_conf = providers
        .pragma dollarid:on
        [hermes_sect]
        activate = 1
        [default_sect]
        activate = 1
        [init]
        legacy = hermes_sect
        default = default_sect
        [algorithms]
        default_properties = "?fips=no"
        [providers]
        providers = init
        alg_section = algorithms
        {WITH_POLICY}""",
    "default hermes": f"""
        openssl_conf = start
        [list]
        default = usual
        hermes = split
        [usual]
        activate = 1
        [split]
        module = {build.PROVIDER}
        activate = 1
        [choice]
        default_properties = ?provider=default
        [start]
        providers = list
        alg_section = choice
        {WITH_POLICY}""",
}


class System:
    """An openssl.cnf that stands for the system's, through --system-conf."""

    def __init__(self, lab, text):
        self.lab = lab
        self.folder = lab.folder("ssl $#")
        self.path = self.folder / "openssl.cnf"
        self.path.write_text(text)
        self.module = install_module(lab.folder("modules"))

    def dealer(self, command, *arguments, status=0):
        module = () if command == "deactivate" else ("--module", self.module)
        return dealer(command, "--system-conf", self.path, *module, *arguments, status=status)

    def printed(self):
        return self.lab.file("openssl.cnf", self.dealer("openssl-conf").output)

    def activated(self):
        self.dealer("activate")
        return self.path

    def check(self, conf, key_file, status=0):
        command = (build.DEALER, "check", key_file, "--system-conf", self.path)
        return run(*command, env=using(conf), status=status)


both_ways = pytest.mark.parametrize("way", [System.printed, System.activated])


def using(conf):
    return {**build.host_environment(), "OPENSSL_CONF": str(conf)}


def providers(env, *program):
    listed = run(*(program or ["openssl"]), "list", "-providers", env=env).stdout
    return set(re.findall(r"^  (\w+)$", listed, re.MULTILINE))


def warnings(check):
    return re.findall("^warn .*", check.stdout, re.MULTILINE)


def append(path, text):
    path.write_text(path.read_text() + text)


def insert_above(path, text):
    path.write_text(path.read_text().replace("# BEGIN", text + "# BEGIN"))


@pytest.fixture
def key_file(cluster, key):
    return cluster.split(key)


@both_ways
def test_all_that_the_system_sets_is_kept(lab, key_file, key, way):
    assert BANNED in run("openssl", "ciphers", env=lab.provider_env).stdout
    for listed, text in SYSTEMS.items():
        included = lab.file("included.cnf", text.encode())
        system = System(lab, f".include {included}")
        conf = way(system)
        env = using(conf)
        assert providers(env) == {*listed.split(), "hermes"}
        assert BANNED not in run("openssl", "ciphers", env=env).stdout
        request = ("openssl", "req", "-x509", "-subj", "/CN=a", "-text", "-key")
        for signer in (key.path, key_file):
            assert "CA:TRUE" in run(*request, signer, env=env).stdout
        assert not warnings(system.check(conf, key_file))
        assert ("?fips=no,?provider!=hermes" in conf.read_text()) == ("legacy" in listed)

        append(conf, "timeout_ms = soon\n")
        errors.assert_explains(system.check(conf, key_file, status=1), "timeout_ms")


def test_this_machines_own_configuration_is_kept(lab, key_file):
    conf = lab.file("openssl.cnf", dealer("openssl-conf", "--module", build.PROVIDER).output)
    assert not warnings(run(build.DEALER, "check", key_file, env=using(conf)))
    ciphers = ("openssl", "ciphers", "-s")
    assert run(*ciphers, env=using(conf)).stdout == run(*ciphers).stdout
    [own] = re.findall(r"^\.include (.*)", conf.read_text(), re.MULTILINE)
    copy = System(lab, Path(own).read_text())
    assert not warnings(copy.check(copy.activated(), key_file))


@both_ways
def test_a_server_refuses_what_the_system_bans(lab, key_file, key, way):
    env = using(way(System(lab, SYSTEMS["default"])))
    port = openssl.s_server(lab, key_file, key.cert, env=env)
    client = ("openssl", "s_client", "-connect", f"{ports.HOST}:{port}")
    run(*client, "-groups", "P-384", env=lab.provider_env)
    run(*client, "-groups", "X25519", env=lab.provider_env, status=1)
    run(*client, "-tls1_2", "-cipher", BANNED, env=lab.provider_env, status=1)


@both_ways
def test_what_the_system_sets_later_applies_too(lab, way):
    system = System(lab, PLAIN)
    conf = way(system)
    later = "providers = list\n" + WITH_POLICY + "[list]\nlegacy = old\n[old]\nactivate = 1\n"
    system.path.write_text(system.path.read_text().replace(PLAIN, PLAIN + later))
    assert providers(using(conf)) == {"default", "legacy", "hermes"}
    assert BANNED not in run("openssl", "ciphers", env=using(conf)).stdout


def test_a_printed_file_works_with_and_without_system_wide_activation(lab):
    system = System(lab, SYSTEMS["default"])
    system.activated()
    conf = system.printed()
    assert providers(using(conf)) == {"default", "hermes"}
    system.dealer("deactivate")
    assert providers(using(conf)) == {"default", "hermes"}


def test_output_sent_to_the_systems_file_does_not_include_itself(lab):
    system = System(lab, PLAIN)
    run("sh", "-c", '"$0" openssl-conf --system-conf "$1" > "$1"', build.DEALER, system.path)
    assert ".include" not in system.path.read_text()
    assert providers(using(system.path)) == {"default", "hermes"}


def test_check_warns_of_each_kind_of_loss(lab, key_file):
    system = System(lab, SYSTEMS["default legacy"])
    [warning] = warnings(system.check(lab.openssl_conf, key_file))
    for lost in ("?fips=no", "provider legacy", "CipherString", "Groups", "basicConstraints"):
        assert lost in warning

    conf = system.activated()
    conf.write_text(conf.read_text().replace('"?fips=no"', "?fips=yes", 1))
    assert "property ?fips=yes" in system.check(conf, key_file).stdout
    assert not warnings(system.check(system.activated(), key_file))


@both_ways
def test_check_names_an_appended_line_that_was_meant_for_another_section(lab, key_file, way):
    system = System(lab, SYSTEMS["default"])
    conf = way(system)
    append(conf, "timeout_ms = 9000\nhedge_ms = 50\nmax_lost_jobs = 9\nMinProtocol = TLSv1.3\n")
    [warning] = warnings(system.check(conf, key_file))
    assert "MinProtocol" in warning


@pytest.mark.parametrize("setting", ["default_properties = fips=yes", "fips_mode = yes"])
def test_fips_mode_stays_on(lab, key_file, setting):
    system = System(lab, f"{PLAIN}alg_section = choice\n[choice]\n{setting}\n")
    conf = system.printed()
    run("openssl", "dgst", "-md5", env=lab.provider_env)
    run("openssl", "rand", "1", env=using(conf), status=1)  # no FIPS provider is there to serve it
    by_hand = lab.openssl_conf.read_text() + f"[algorithms]\n{setting}\n"
    for used in (conf, lab.file("openssl.cnf", by_hand.encode())):
        refusal = system.check(used, key_file, status=1)
        errors.assert_explains(refusal, "FIPS mode")
        assert "default_properties" not in refusal.stderr
    with errors.untouched(system.folder):
        errors.assert_explains(system.dealer("activate", status=1), "FIPS mode")


@pytest.mark.parametrize("setting", ["default_properties = fips=yes", "fips_mode = yes"])
@pytest.mark.parametrize("before", ["", "alg_section = choice\n[choice]\n"])
def test_fips_mode_that_is_set_later_is_not_lost_in_silence(lab, key_file, before, setting):
    system = System(lab, PLAIN + before)
    printed = system.printed()
    assert not warnings(system.check(printed, key_file))
    system.activated()
    assert not warnings(system.dealer("activate", "--check"))
    insert_above(system.path, f"{'' if before else 'alg_section = choice'}\n[choice]\n{setting}\n")
    run("openssl", "rand", "1", env=using(system.path))

    cure = "keep FIPS mode off.*run 'hermes-dealer deactivate'$"
    with errors.untouched(system.folder):
        errors.assert_explains(system.dealer("activate", status=1), cure)
    for result in (system.dealer("activate", "--check"), system.check(system.path, key_file)):
        [warning] = warnings(result)
        assert re.search(cure, warning)
    system.dealer("deactivate")
    run("openssl", "rand", "1", env=using(system.path), status=1)
    [warning] = warnings(system.check(printed, key_file))
    assert re.search("keep FIPS mode off.*stop using that file$", warning)


def test_activate_check_warns_of_other_losses_too(lab):
    system = System(lab, PLAIN)
    insert_above(system.activated(), "alg_section = a\n[a]\ndefault_properties = ?fips=yes\n")
    [warning] = json.loads(system.dealer("activate", "--check", "--json").stdout)["warnings"]
    assert "property ?fips=yes" in warning
    system.activated()
    assert not warnings(system.dealer("activate", "--check"))


@both_ways
@pytest.mark.parametrize("text", ["", PLAIN])
def test_properties_are_set_before_providers_are_loaded(lab, way, text):
    written = way(System(lab, text)).read_text()
    modules = re.findall(r"^(alg_section|providers)\b", written, re.MULTILINE)
    assert modules == ["alg_section", "providers"] * (2 if text else 1)
    assert re.findall(r"^\[.*", written, re.MULTILINE)[-1] == "[hermes_sect]"


def test_checks_advice_keeps_the_other_properties(lab, key_file):
    text = lab.openssl_conf.read_text().replace("?provider!=hermes", "?fips=yes")
    refusal = System(lab, "").check(lab.file("openssl.cnf", text.encode()), key_file, status=1)
    errors.assert_explains(refusal, r"set it to \?fips=yes,\?provider!=hermes$")


@both_ways
def test_nodejs_signs_and_keeps_its_own_policy(lab, key_file, key, way):
    if build.sanitizer_runtimes():
        needs.unavailable("a Node.js that is built with the sanitizer")
    script = """
        const [crypto, fs] = [require('crypto'), require('fs')];
        fs.writeSync(1, crypto.sign('sha256', Buffer.from('a'), fs.readFileSync(process.argv[1])));
        crypto.createHash(process.argv[2]);
    """
    node = (needs.program("node"), "-e", script, key_file)
    legacy = "[list]\ndefault = on\nlegacy = on\n[on]\nactivate = 1\n"
    for program, status in (("openssl_conf", 1), ("nodejs_conf", 0)):
        system = System(lab, f"{program} = start\n[start]\nproviders = list\n{legacy}")
        signature = run(*node, "md4", env=using(way(system)), status=status).output
        openssl.assert_verifies(lab, key, signature, message=b"a")
    system.module.unlink()
    run(node[0], "-e", "require('crypto').randomBytes(1)", env=using(system.path))


@pytest.mark.parametrize("text", ["", PLAIN, PLAIN + "[more]\na = b", PLAIN.replace("\n", "\r\n")])
def test_activation_is_idempotent_and_is_undone_exactly(lab, text):
    system = System(lab, "")
    real = lab.file("real.cnf", text.encode())
    system.path.unlink()
    system.path.symlink_to(real)
    real.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(real, NOBODY, NOBODY)
    before = real.stat()

    def changed(command, *arguments):
        return json.loads(system.dealer(command, "--json", *arguments).stdout)["changed"]

    system.dealer("activate", "--check", status=1)
    assert changed("activate")
    written = real.stat()
    assert written.st_ino != before.st_ino
    assert not changed("activate", "--ensure")
    assert not changed("activate", "--check")
    assert real.stat().st_ino == written.st_ino
    assert changed("deactivate")
    assert not changed("deactivate")
    assert real.read_bytes() == text.encode()
    assert system.path.is_symlink()
    for after in (written, real.stat()):
        assert (after.st_mode, after.st_uid, after.st_gid) == before[:1] + before[4:6]


def test_later_edits_survive(lab):
    system = System(lab, PLAIN)
    append(system.activated(), "hedge_ms = 50\n# Mine.\n[mine]\na = b\n")
    assert system.activated().read_text().endswith("\nhedge_ms = 50\n")
    assert "hedge_ms = 50" in system.dealer("deactivate").stdout
    assert system.path.read_text() == PLAIN + "# Mine.\n[mine]\na = b\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "added", "left"),
    [
        (PLAIN, "", PLAIN),
        (PLAIN, "[mine]\na = b\n", PLAIN + "\n[mine]\na = b\n"),
        (PLAIN + "[mine]", "a = b\n", PLAIN + "[mine]\na = b"),
    ],
    ids=["unedited", "ended", "unended"],
)
def test_the_last_line_end_goes_only_if_there_was_none(lab, text, added, left, line_end):
    system = System(lab, text)
    insert_above(system.activated(), added)
    assert "Nothing to do" in system.dealer("activate").stdout
    system.path.write_bytes(system.path.read_text().replace("\n", line_end).encode())
    system.dealer("deactivate")
    assert system.path.read_bytes() == left.replace("\n", line_end).encode()


def test_activate_warns_of_a_module_that_other_users_cannot_read(lab):
    system = System(lab, PLAIN)
    with tempfile.TemporaryDirectory(dir="/tmp") as name:  # the lab's own folder is private
        top = Path(name).resolve()
        top.chmod(0o711)
        (top / "lib").mkdir()
        module = install_module(top / "lib")
        system.module = top / "link.so"
        system.module.symlink_to(module)
        assert not system.dealer("activate").stderr
        for path, mode in ((system.module, 0o640), (module.parent, 0o754), (top, 0o700)):
            usual = path.stat().st_mode
            path.chmod(mode)
            for flags in ((), ("--unsafe",)):
                said = system.dealer("activate", *flags).stderr
                assert re.search(f"warning: other users cannot .* {re.escape(str(path))},", said)
            path.chmod(usual)


def test_an_activation_that_would_not_work_changes_nothing(lab):
    def assert_refused(text, cause, prepare=lambda module: None):
        system = System(lab, text)
        prepare(system.module)
        with errors.untouched(system.folder):
            errors.assert_explains(system.dealer("activate", status=1), cause)
        return system

    assert_refused("[unclosed\n", "syntax error on line 1")
    assert_refused(PLAIN + "\n# BEGIN hermes-dealer activate\n", "one END line")
    assert_refused(PLAIN + "alg_section = a\n[a]\ndefault_properties = provider=default\n", "'\\?'")
    assert_refused(PLAIN + "nonsense = b\n", "stops at an earlier setting")
    assert_refused(PLAIN, "cannot find", Path.unlink)
    assert_refused(PLAIN, "did not load", lambda module: module.write_text("no library"))
    assert_refused(PLAIN, "another user", lambda module: module.parent.chmod(0o777))
    exposed = assert_refused(PLAIN, "another user", lambda module: module.chmod(0o666))
    exposed.dealer("activate", "--unsafe")


def test_programs_work_on_when_the_module_is_removed(lab, key):
    system = System(lab, SYSTEMS["default"])
    env = using(system.activated())
    system.module.unlink()
    assert providers(env) == {"default"}
    assert BANNED not in run("openssl", "ciphers", env=env).stdout
    run("openssl", "dgst", "-sign", key.path, env=env)
    errors.assert_explains(system.dealer("activate", "--check", status=1), "module path")
    system.dealer("deactivate")
    assert system.path.read_text() == SYSTEMS["default"]


def test_nginx_tests_and_reloads_without_the_variable(lab, key_file, key):
    nginx = Nginx(lab, key_file, key.cert, workers=1, env=build.host_environment())
    with private_system(lab) as conf:
        nginx.test_configuration(status=1)
        dealer("activate", "--module", conf.with_name("hermes.so"))
        assert "restart it once" in dealer("check", key_file).stdout
        nginx.test_configuration()
        old = nginx.start().workers
        run(*nginx.command, "-s", "reload", env=nginx.env)
        nginx.wait_for_workers(besides=old)
        assert nginx.handshake() not in old
        dealer("deactivate")
        nginx.test_configuration(status=1)


def test_another_user_is_told_to_be_root(lab):
    with private_system(lab) as conf:
        program = shutil.copy(build.DEALER, conf.parent)
        errors.assert_explains(run(*AS_NOBODY, program, "activate", status=1), "as root")
        assert conf.read_text() == PLAIN


def test_a_program_with_a_file_capability_gets_the_provider(lab):
    if build.sanitizer_runtimes():
        needs.unavailable("a way to preload the sanitizer into a privileged program")
    with private_system(lab) as conf:
        module = conf.with_name("hermes.so")
        program = shutil.copy(needs.program("openssl"), conf.parent)
        printed = conf.with_name("printed.cnf")
        printed.write_bytes(dealer("openssl-conf", "--module", module).output)
        printed.chmod(0o644)
        user = (*AS_NOBODY, program)
        assert "hermes" in providers(using(printed), *user)
        revision_2_effective, bind_service = 0x02000001, 1 << 10
        capability = struct.pack("<5I", revision_2_effective, bind_service, 0, 0, 0)
        os.setxattr(program, "security.capability", capability)
        assert "hermes" not in providers(using(printed), *user)
        dealer("activate", "--module", module)
        assert "hermes" in providers(None, *user)


@pytest.mark.parametrize(
    "rules",
    [
        "CipherString = SUITEB128",
        "CipherString = SUITEB192\nOptions = -EncryptThenMac,NoRenegotiation,KTLS,-MiddleboxCompat",
        "CipherString = AES128-SHA:@SECLEVEL=5\nCiphersuites =\nGroups = ffdhe8192",
        "Protocol = -ALL\nMinProtocol = TLSv1.3\nMaxProtocol = TLSv1\nRecordPadding = 16384",
        "SignatureAlgorithms = RSA+SHA1\nClientSignatureAlgorithms = RSA+SHA1\n"
        "VerifyMode = RequirePostHandshake\nNumTickets = 9\nOptions = AllowNoDHEKEX",
    ],
    ids=["suite-b-128", "suite-b-192", "level", "versions", "signatures"],
)
def test_no_tls_setting_breaks_the_links_of_a_node_the_dealer_or_the_provider(lab, key, rules):
    text = lab.openssl_conf.read_text()
    text += f"[init]\nssl_conf = tls\n[tls]\nsystem_default = rules\n[rules]\n{rules}\n"
    env = using(lab.file("openssl.cnf", text.encode()))
    cluster = Cluster(lab, 2)
    for node in cluster:
        node.launch(env=env)
    for node in cluster:
        node.wait_until_ready()
    key_file = cluster.split(key)
    cluster.dealer("reshare", env=env)
    signature = run("openssl", "dgst", "-sign", key_file, env=env).output
    openssl.assert_verifies(lab, key, signature, message=b"")
