"""The commands of docs/deployment.md on six machines, and the life of the packages afterwards."""

import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from machines import BUILD, PACKAGES, SOURCE, Machine, package, run, until

STATUS = "hermes-dealer status --identity /etc/hermes/cron.pem"


@pytest.fixture(scope="module")
def site(network):
    nodes = [Machine(network, name, f"192.0.2.{11 + i}") for i, name in enumerate("abcd")]
    for node in nodes:
        node.give_tpm()
    web, admin = Machine(network, "web", "192.0.2.20"), Machine(network, "admin", "192.0.2.30")
    admin.reach(network)
    for name in PACKAGES:
        shutil.copy(package(name), admin.path("."))
    web.give_website()
    web.unpack(BUILD / "packages/prometheus")
    web.sh("""
        id prometheus || useradd --system prometheus
        chown -R prometheus /var/lib/prometheus
        systemctl start nginx
    """)
    hosts = {"the admin's machine": [admin], "each node": nodes, "the web server": [web]}
    page = (SOURCE / "docs/deployment.md").read_text()
    for block in re.findall(r"^```sh\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        for machine in hosts[block.splitlines()[0].removeprefix("# On ")]:
            print(machine.sh(re.sub(r"ADDRESS=\S+", f"ADDRESS={machine.address}", block)))
    return SimpleNamespace(nodes=nodes, web=web, admin=admin)


def epoch(site):
    return json.loads(site.web.sh(f"{STATUS} --json"))["keys"][0]["epoch"]


def wait_until_healthy(site):
    until(lambda: "exit 0" in site.web.sh(f"{STATUS} && echo exit 0", None), "a healthy cluster")


def kept_files(node):
    return node.sh("""
        find /var/lib/hermes /etc/hermes /var/log/hermes -printf '%p %u %m\\n' \
            -type f -exec sha256sum {} + | sort
    """)


def test_nginx_serves_from_shares_with_the_key_and_the_checkout_gone(site):
    assert not site.web.path("/etc/ssl/private/www.pem").exists()
    assert not site.web.path(SOURCE / "CMakeLists.txt").exists()
    assert epoch(site) >= 2
    assert site.web.fetch() == "Hello"
    for node in site.nodes:
        assert '"event":"adopt"' in node.path("/var/log/hermes/audit.log").read_text()


def test_nginx_has_the_module_which_needs_this_very_nginx(site):
    web = site.web
    assert "ngx_hermes_module.so" in web.sh("cat /proc/$(cat /run/nginx.pid)/maps")
    (abi,) = re.findall(r"nginx-abi-[\w.-]+", web.sh("dpkg-query -W -f '${Provides}' nginx"))
    assert abi in web.sh("dpkg-query -W -f '${Depends}' libnginx-mod-hermes")


def test_the_page_ends_with_a_quorum_link_keys_and_a_backup_that_opens(site):
    admin = site.admin
    policy = json.loads(admin.sh("hermes-dealer policy show --json --identity cluster/cron.pem"))
    assert [each["name"] for each in policy["admins"]] == ["ana", "ben", "cy"]
    assert (policy["quorum"], policy["link_keys"], policy["backups"]) == (2, True, True)
    assert admin.sh("ls cluster") == "cron.pem\n"
    assert not admin.path("www.pem").exists()
    check = "hermes-dealer restore hermes.backup --check --identity ana.pem"
    admin.sh(check, 1)
    assert "www" in admin.sh(f"{check} --identity cy.pem")


def test_shares_and_link_keys_are_sealed_with_a_key_from_the_nodes_own_tpm(site):
    for node in site.nodes:
        state = node.path("/var/lib/hermes")
        files = [state / "link-keys", *state.glob("share-*")]
        assert len(files) > 1
        assert {file.read_bytes()[:7] for file in files} == {b"HERMES\x0a"}
        assert "warning: the state key" not in node.path("/run/hermes-auxd.service.log").read_text()

    node, other = site.nodes[:2]
    shutil.copy(node.path("/etc/hermes/state-key.cred"), other.path("stolen.cred"))
    decrypt = "systemd-creds decrypt --name=state-key {} - >/dev/null"
    other.sh(decrypt.format("/etc/hermes/state-key.cred"))
    other.sh(decrypt.format("stolen.cred"), 1)

    drop_in = "/etc/systemd/system/hermes-auxd.service.d/state-key.conf"
    node.sh(f"systemctl stop hermes-auxd; mv {drop_in} .")
    assert "it is sealed" in node.sh("systemctl start hermes-auxd", 1)
    node.sh(f"mv state-key.conf {drop_in}; systemctl start hermes-auxd")
    wait_until_healthy(site)


def test_nodes_run_as_their_user_in_their_own_sandbox(site):
    for node in site.nodes:
        status = node.sh("cat /proc/$(cat /run/hermes-auxd.service.pid)/status")
        assert f"Uid:\t{node.sh('id -u _hermes').strip()}\t" in status
        assert int(re.search(r"Seccomp_filters:\t(\d+)", status)[1]) >= 2
        assert node.sh("stat -c '%U %a' /var/lib/hermes") == "_hermes 700\n"


def test_the_units_filter_is_in_force(site):
    node = site.nodes[0]
    node.sh("systemctl stop hermes-auxd")
    narrower = node.path("/etc/systemd/system/hermes-auxd.service.d/narrower.conf")
    narrower.write_text("[Service]\nSystemCallFilter=~memfd_secret\n")
    assert "wait status 31" in node.sh("ulimit -c 0; systemctl start hermes-auxd", 1)  # SIGSYS
    narrower.unlink()
    node.sh("systemctl start hermes-auxd")
    wait_until_healthy(site)


def test_prometheus_scrapes_every_node_and_has_the_alerts(site):
    def ask(what):
        site.web.sh("systemctl is-active prometheus || ! cat /run/prometheus.service.log")
        return site.web.sh(f"curl -s 127.0.0.1:9090/api/v1/{what}", None)

    until(lambda: ask("query?query=hermes_key_epoch").count('"key":"www"') == 4, "four scrapes")
    assert "HermesEpochStale" in ask("rules")


def test_the_cron_example_reshares(site):
    before = epoch(site)
    line = (SOURCE / "debian/hermes-reshare.crontab").read_text().splitlines()[-1]
    user, command = line.split(maxsplit=6)[5:]
    assert site.web.sh(f"runuser -u {user} -- {command}") == ""
    assert epoch(site) == before + 1


def test_the_audit_log_goes_on_after_rotation(site):
    node = site.nodes[0]
    log = node.path("/var/log/hermes/audit.log")
    node.sh("logrotate --force /etc/logrotate.d/hermes-auxd")
    until(log.exists, "the node to reopen its log")
    site.web.sh("systemctl start hermes-reshare")
    until(lambda: '"event":"adopt"' in log.read_text(), "the reshare in the new log")
    assert '"event":"key"' in log.with_name("audit.log.1").read_text()


def test_a_large_audit_log_is_rotated_without_waiting_for_the_night(site):
    node = site.nodes[1]
    log = node.path("/var/log/hermes/audit.log")
    assert "hermes-audit-rotate.timer" in node.sh("cat /lib/systemd/system/hermes-auxd.service")
    assert "hermes" not in node.sh("systemd-analyze verify --man=no hermes-audit-rotate.timer")
    node.sh("systemctl start hermes-audit-rotate")
    assert not log.with_name("audit.log.1").exists()
    node.sh("truncate --size 101M /var/log/hermes/audit.log; systemctl start hermes-audit-rotate")
    until(log.exists, "the node to reopen its log")
    assert log.stat().st_size < 1 << 20 < log.with_name("audit.log.1").stat().st_size


def test_installing_enables_nothing_and_leaves_openssl_alone(site):
    admin = site.admin
    admin.sh("dpkg -i hermes-auxd_*.deb hermes-provider_*.deb")
    enabled = "find /etc/systemd/system -name 'hermes*' -type l"
    assert admin.sh(enabled) == ""
    assert "hermes-reshare.timer" in site.web.sh(enabled)
    assert "assertion failed" in admin.sh("systemctl start hermes-auxd", 1)
    conf = Path("/usr/lib/ssl/openssl.cnf").resolve()
    for machine in (admin, site.nodes[0]):
        run("cmp", conf, machine.path(conf))
    run("cmp", conf, site.web.path(conf), status=1)  # where the page runs `activate`


@pytest.mark.parametrize(
    "unit", ["hermes-auxd.service", "hermes-reshare.service", "hermes-reshare.timer"]
)
def test_systemd_accepts_the_units_and_rates_them_safe(site, unit):
    machine = site.nodes[0] if "auxd" in unit else site.web
    path = f"/lib/systemd/system/{unit}"
    assert "hermes" not in machine.sh(f"systemd-analyze verify --man=no {path}")
    if unit.endswith(".service"):
        rate = "systemd-analyze security --offline=true --threshold=20"
        print(machine.sh(f"{rate} {path}").splitlines()[-1])
        site.web.sh(f"{rate} /lib/systemd/system/nginx.service", 1)


def test_upgrade_removal_and_purge_keep_the_shares(site):
    node, _, *others = site.nodes
    wait_until_healthy(site)
    node.sh("""
        systemctl stop hermes-auxd
        dpkg-deb -R hermes-auxd_*.deb newer
        sed -i 's/^Version: .*/&+1/' newer/DEBIAN/control
        dpkg-deb -Znone -b newer newer.deb
    """)
    before = kept_files(node)
    for step in ("-i newer.deb", "--remove hermes-auxd", "--purge hermes-auxd"):
        node.sh(f"dpkg {step}")
        assert kept_files(node) == before, step
    assert not node.path("/usr/bin/hermes-auxd").exists()

    # With one other node left, every handshake needs the share that was kept.
    for other in others:
        other.sh("systemctl stop hermes-auxd")
    site.web.fetch(status=35)
    node.sh("dpkg -i newer.deb; systemctl start hermes-auxd")
    until(lambda: site.web.fetch(status=None) == "Hello", "a handshake with the kept share")
    for other in others:
        other.sh("systemctl start hermes-auxd")


def test_an_upgrade_restarts_a_running_node_and_removal_stops_it(site):
    node = site.nodes[1]
    pid = node.path("/run/hermes-auxd.service.pid")
    before = pid.read_text()
    node.sh("mkdir -p /run/systemd/system")  # how maintainer scripts tell that systemd runs
    node.sh("dpkg -i hermes-auxd_*.deb; systemctl is-active hermes-auxd")
    assert pid.read_text() != before
    wait_until_healthy(site)
    node.sh("dpkg --remove hermes-auxd")
    assert node.sh(f"cat /proc/{pid.read_text()}/cmdline 2>/dev/null", None) == ""
