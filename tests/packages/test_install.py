"""What `cmake --install` leaves of a clone that is gone, and what the packages hold."""

import re

import pytest
from machines import BUILD, PACKAGES, Machine, package, run, until

FLAG = r"--[a-z][a-z-]*"


@pytest.fixture(scope="module")
def host(network):
    machine = Machine(network, "plain", "192.0.2.40")
    machine.unpack(BUILD / "installed")
    return machine


def test_an_installed_clone_serves_and_reshares(host):
    host.give_website()
    host.sh("""
        hermes-dealer init --out . a=127.0.0.1:7411 b=127.0.0.1:7412 c=127.0.0.1:7413
        for n in a b c; do hermes-auxd --identity node-$n.pem --state-dir $n &>$n.log & done
    """)
    status = "hermes-dealer status --identity cron.pem"
    until(lambda: "exit 0" in host.sh(f"{status} && echo exit 0", None), "the nodes")
    host.sh("""
        key=/etc/ssl/private/www.pem
        hermes-dealer split $key --identity admin.pem --name www --threshold 2 --out www.key
        mv www.key $key
        hermes-dealer openssl-conf > openssl.cnf
    """)
    assert "module = /usr/local/lib" in host.path("openssl.cnf").read_text()
    host.sh("nginx -t", 1)
    module = "load_module /usr/local/lib/nginx/modules/ngx_hermes_module.so;"
    host.sh(f"OPENSSL_CONF=/root/openssl.cnf nginx -g '{module}' &>nginx.log")
    assert host.fetch() == "Hello"
    assert "epoch 2" in host.sh("hermes-dealer reshare --identity cron.pem")
    assert host.fetch() == "Hello"


def completions(host, line):
    """What bash offers at the end of the line."""
    program, *_ = words = line.split(" ")
    quoted = " ".join(f"'{word}'" for word in words)
    script = f"""
        set +e
        source /usr/local/share/bash-completion/completions/{program}
        COMP_WORDS=({quoted}) COMP_CWORD={len(words) - 1}
        $(complete -p {program} | grep -oP -- '-F \\K\\S+') {program} '{words[-1]}' '{words[-2]}'
        echo "${{COMPREPLY[*]}}"
    """
    return set(host.sh(script).split())


def man_page(host, name):
    roff = host.path(f"/usr/local/share/man/man{name[-1]}/{name}").read_text()
    return roff.replace("\\-", "-").replace("\\&", "")


def test_the_dealers_man_page_and_completion_name_every_command_and_flag(host):
    overview, page = host.sh("hermes-dealer --help"), man_page(host, "hermes-dealer.1")
    commands = [line[2:15].strip() for line in overview.splitlines() if line.startswith("  ")]
    assert {"split", "node replace"} <= set(commands)
    assert completions(host, "hermes-dealer ") == {command.split()[0] for command in commands}
    every_flag = set(re.findall(FLAG, overview))
    for command in commands:
        assert f"\n\\fB{command}\\fR" in page
        assert command.split()[-1] in completions(host, f"hermes-dealer {command[:-1]}")
        flags = set(re.findall(FLAG, host.sh(f"hermes-dealer {command} --help")))
        assert completions(host, f"hermes-dealer --identity a.pem {command} --") == flags
        every_flag |= flags
    assert set(re.findall(FLAG, page)) == every_flag


def test_the_nodes_man_page_and_completion_name_every_flag(host):
    flags = set(re.findall(FLAG, host.sh("hermes-auxd --help")))
    assert "--state-dir" in flags
    assert set(re.findall(FLAG, man_page(host, "hermes-auxd.8"))) == flags
    assert completions(host, "hermes-auxd --") == flags


def test_lintian_finds_nothing():
    packages = [package(name) for name in PACKAGES]
    assert "hermes" not in run("lintian", "--allow-root", "--fail-on", "error,warning", *packages)
