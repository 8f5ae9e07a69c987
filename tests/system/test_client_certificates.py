"""curl and Python's ssl prove who they are with a key file."""

import sys

import pytest
from harness import build, needs, openssl, ports
from harness.process import run

PYTHON_CLIENT = """
import http.client, ssl, sys
port, authority, cert, key = sys.argv[1:]
context = ssl.create_default_context(cafile=authority)
context.load_cert_chain(cert, key)
connection = http.client.HTTPSConnection("localhost", int(port), context=context)
connection.request("GET", "/")
print(connection.getresponse().read().decode())
"""


def curl(port, authority, cert, key):
    direct = ("--disable", "--noproxy", "*", "--resolve", f"localhost:{port}:{ports.HOST}")
    files = ("--cacert", authority, "--cert", cert, "--key", key)
    return (needs.program("curl"), *direct, *files, f"https://localhost:{port}/")


def python(port, authority, cert, key):
    return (sys.executable, "-c", PYTHON_CLIENT, port, authority, cert, key)


@pytest.mark.parametrize("client", [curl, python])
def test_a_client_signs_through_the_nodes(lab, cluster, key, any_key, client):
    if client is curl and build.sanitizer_runtimes():
        pytest.skip("Debian's curl hangs at start with ASan preloaded, even for --version")
    key_file = cluster.split(any_key)
    demand = ("-Verify", 1, "-verify_return_error", "-CAfile", any_key.cert)
    for version in ("-tls1_2", "-tls1_3"):
        port = openssl.s_server(lab, key.path, key.cert, version, *demand)
        command = client(port, key.cert, any_key.cert, key_file)
        assert any_key.cert.read_text() in run(*command, env=lab.provider_env).stdout

    for node in cluster:
        node.kill()
    refusal = run(*command, env=lab.provider_env, status=None)
    assert refusal.status != 0
    assert "Client certificate" not in refusal.stdout
