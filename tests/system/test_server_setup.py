"""What an operator meets in setting up each server, as its page in docs/ tells it."""

import os
import re
import signal

import pytest
from harness import build, files, procfs, tls, wait
from harness.apache import Apache
from harness.cluster import Cluster
from harness.dovecot import SYNTAX_2_3, SYNTAX_2_4, Dovecot, DovecotLongLived
from harness.haproxy import Haproxy, HaproxyAsync
from harness.namespaces import Namespace, private_hosts_file
from harness.nginx import Nginx
from harness.postfix import Postfix, PostfixChain, PostfixSni
from harness.process import run


class Dovecot23(DovecotLongLived):
    syntax = SYNTAX_2_3


class Dovecot24(DovecotLongLived):
    syntax = SYNTAX_2_4


PAGES = [
    [Nginx],
    [Apache],
    [Postfix, PostfixChain, PostfixSni],
    [Dovecot23, Dovecot24],
    [HaproxyAsync],
]

# What each logs when it meets a key file without the provider.
NOT_ACTIVE = {
    Nginx: "unsupported private key algorithm",
    Apache: "AH02579: Init: Private key not found",
    Postfix: "disabling TLS support",
    Dovecot: "key_password is wrong",
    Haproxy: "No Private Key found",
}


def page_of(setup):
    return (build.SOURCE / f"docs/{setup.NAME}.md").read_text()


def settings(text):
    """The lines of a configuration, without what differs from one machine to the next."""
    text = re.sub(r"(?<![\w/])/[\w./-]+", "PATH", text)
    text = re.sub(r"\S*:\d+\b", "ADDRESS", text)
    text = re.sub(r"\b\w+\.(example|test)\b|\blocalhost\b", "NAME", text)
    return {line.strip() for line in text.splitlines() if line.strip()}


@pytest.mark.parametrize("setups", PAGES, ids=lambda setups: setups[0].NAME)
def test_the_manual_shows_the_lines_that_the_tests_use(lab, key, setups):
    servers = [setup(lab, key.path, key.cert, sites={"other.test": key}) for setup in setups]
    used = settings("\n".join(server.configuration.read_text() for server in servers))
    shown = settings("".join(re.findall(r"```conf\n(.*?)```", page_of(setups[0]), re.DOTALL)))
    assert len(shown) >= 3
    assert shown <= used
    assert f"(docs/{setups[0].NAME}.md)" in (build.SOURCE / "README.md").read_text()


@pytest.mark.parametrize("setup", [Nginx, Apache, Haproxy])
def test_without_the_provider_a_web_server_does_not_start(lab, cluster, key, setup):
    server = setup(lab, cluster.split(key), key.cert, env=build.host_environment())
    assert NOT_ACTIVE[setup] in run("setsid", *server.command, env=server.env, status=1).stderr
    assert NOT_ACTIVE[setup] in page_of(setup)


@pytest.mark.parametrize("setup", [Postfix, Dovecot])
def test_a_mail_server_starts_without_the_provider_and_serves_once_it_is_active(
    lab, cluster, key, setup
):
    key_file = cluster.split(key)
    server = setup(lab, key_file, key.cert, env=build.host_environment()).start()
    assert not tls.serves(server)
    server.wait_for_log(NOT_ACTIVE[setup])
    assert NOT_ACTIVE[setup] in page_of(setup)

    server.env |= lab.provider_env
    server.configure(key_file)
    server.reload()
    if setup is Dovecot:  # it imports the environment only when it starts
        assert not tls.serves(server)
        server.process.stop()
        server.start()
    server.handshake()


def test_a_reload_does_not_activate_the_provider_in_nginx(lab, cluster, key):
    conf = lab.file("openssl.cnf", b"")
    env = {**lab.provider_env, "OPENSSL_CONF": str(conf)}
    nginx = Nginx(lab, key.path, key.cert, env=env).start()
    workers = nginx.workers

    conf.write_bytes(lab.openssl_conf.read_bytes())
    nginx.configure(cluster.split(key))
    nginx.process.signal(nginx.RELOAD_SIGNAL)
    nginx.wait_for_log(NOT_ACTIVE[Nginx])
    assert nginx.handshake() in workers

    nginx.process.stop()
    nginx.start().handshake()


class PostfixImporting(Postfix):
    def write_configuration(self, text):
        conf = re.findall(r"tls_config_file = (.*)\n", text)[0]
        text = text.replace(f"tls_config_file = {conf}\n", "")
        imported = f"= MAIL_CONFIG OPENSSL_CONF={conf}"
        super().write_configuration(text.replace("= MAIL_CONFIG", imported))


class HaproxyLoading(Haproxy):
    ACTIVATES_ITSELF = True
    MODE = f"ssl-provider-path {build.BUILD}\nssl-provider default\nssl-provider hermes"


@pytest.mark.parametrize("setup", [PostfixImporting, HaproxyLoading])
def test_the_other_ways_to_activate_the_provider(lab, cluster, any_key, setup):
    setup(lab, cluster.split(any_key), any_key.cert).start().handshake()


@pytest.mark.parametrize("passes_it_on", [True, False], ids=["env", "control"])
def test_a_binary_upgrade_of_nginx_needs_the_env_line(lab, cluster, key, passes_it_on):
    """nginx ignores SIGUSR2 unless it is a daemon."""
    nginx = Nginx(lab, cluster.split(key), key.cert, workers=1)
    text = nginx.configuration.read_text().replace("daemon off;", "")
    nginx.write_configuration(text if passes_it_on else text.replace("env OPENSSL_CONF;", ""))
    pid_file, log = nginx.directory / "nginx.pid", lab.path("nginx.log")
    lab.callback(wait.until, lambda: not any(nginx.directory.glob("*.pid*")), "nginx to end")

    def new_master(besides):
        def pid():
            try:
                return int(pid_file.read_text() or besides)
            except FileNotFoundError:  # the old master has renamed it
                return besides

        wait.until(lambda: pid() != besides, "a master")
        lab.callback(os.kill, master := pid(), signal.SIGTERM)
        return master

    run("sh", "-c", '"$@" >"$0" 2>&1', log, *nginx.command, env=nginx.env)
    old = new_master(besides=0)
    nginx.handshake()
    os.kill(old, signal.SIGUSR2)
    if passes_it_on:
        new = new_master(besides=old)
        wait.until(lambda: nginx.handshake() in procfs.children(new), "a new worker to serve")
    else:
        wait.until(lambda: NOT_ACTIVE[Nginx] in log.read_text(), "the new binary to fail")


@pytest.mark.parametrize("setup", [Apache, Postfix, Dovecot, Haproxy])
def test_it_starts_while_the_nodes_are_down_and_logs_the_reason(lab, cluster, key, setup):
    key_file = cluster.split(key)
    for node in cluster:
        node.stop()
    server = setup(lab, key_file, key.cert).start()
    assert not tls.serves(server)
    reason = "too few nodes are reachable"
    server.wait_for_log(reason)
    assert reason in page_of(setup)
    cluster.start()
    wait.until(lambda: tls.serves(server), "service to begin")


@pytest.mark.parametrize("setup", [Dovecot, PostfixSni])
def test_a_key_parsed_in_a_chroot_relies_on_the_addresses_in_its_file(lab, key, setup):
    # Not localhost, which some versions of c-ares know without a hosts file.
    lab.enter_context(Namespace(lab).entered())
    lab.enter_context(private_hosts_file(lab, "127.0.0.1 localhost nodes.hermes.test\n"))
    key_file = Cluster(lab, 3, host="nodes.hermes.test").start().split(key)
    setup(lab, key_file, key.cert).start().handshake()

    names_only = lab.file("names-only.key", files.without_known_addresses(key_file))
    Nginx(lab, names_only, key.cert).start().handshake()
    server = setup(lab, names_only, key.cert).start()
    assert not tls.serves(server)
    server.wait_for_log("its host name does not resolve")


@pytest.mark.parametrize("setup", [Nginx, Haproxy])
def test_the_hosts_tls_settings_do_not_reach_the_links_to_the_nodes(lab, cluster, key, setup):
    conf = lab.openssl_conf.read_text()
    init = re.findall(r"^openssl_conf = (\w+)", conf, re.MULTILINE)[0]
    conf += f"[{init}]\nssl_conf = ssl\n[ssl]\nsystem_default = policy\n[policy]\n"
    conf += "MaxProtocol = TLSv1.2\nSignatureAlgorithms = RSA+SHA256\nGroups = P-384\n"
    conf += "Ciphersuites = TLS_AES_128_CCM_SHA256\n"
    env = {**lab.provider_env, "OPENSSL_CONF": str(lab.file("openssl.cnf", conf.encode()))}
    server = setup(lab, cluster.split(key), key.cert, env=env).start()
    server.handshake(tls.TLS12)
    assert not tls.serves(server), "the settings are not in force"
