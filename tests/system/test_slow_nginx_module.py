"""With ngx_hermes_module.so, one worker serves other connections while signatures are out."""

import re
import socket
import struct
from concurrent import futures
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest
from harness import build, keys, needs, ports, procfs, released, tls, wait
from harness.cluster import Cluster
from harness.lab import Lab
from harness.nginx import NginxWithModule
from harness.nginx_services import BY_REGEX, ORDINARY, Backend, Services, job_count
from harness.process import run
from harness.server import expect_line

NO_TIMEOUT = 600_000
BURST = 256
TURNS = 16  # how many handshakes may wait at once for the released provider
PROVIDERS = ["current", "released"]
ALERT = re.compile(r"\[(alert|emerg)\].*")


def environment(lab, provider, timeout_ms=NO_TIMEOUT):
    programs = released.programs() if provider == "released" else released.CURRENT
    return programs.provider_env(lab, timeout_ms=timeout_ms)


def start(lab, backend, env, **options):
    nginx = Services(lab, backend, env, **options).start()
    lab.callback(lambda: assert_no_alert(nginx))
    wait.until(lambda: tls.serves(nginx), "a first handshake")
    return nginx


def assert_no_alert(nginx):
    """nginx raises one for an error left in OpenSSL's queue, and for a socket left at exit."""
    assert not ALERT.search(nginx.log)


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("backend")) as lab:
        made = Backend(Cluster(lab, 3).start())
        sign = "openssl", "dgst", "-sign", made.ec.path
        wait.until(
            lambda: run(*sign, env=lab.provider_env, status=None).status == 0, "presignatures"
        )
        yield made


@pytest.fixture(scope="module", params=PROVIDERS)
def provider(request):
    return request.param


@pytest.fixture(scope="module")
def nginx(tmp_path_factory, backend, provider):
    """For the tests that leave it running."""
    with Lab(tmp_path_factory.mktemp(provider)) as lab:
        yield start(lab, backend, environment(lab, provider))


@pytest.fixture(scope="module")
def plain_nginx(tmp_path_factory, backend):
    with Lab(tmp_path_factory.mktemp("plain")) as lab:
        yield start(lab, backend, environment(lab, "current"), module=False)


def s_client(nginx, service, *flags):
    address = f"{ports.HOST}:{nginx.ports[service]}"
    return run("openssl", "s_client", "-connect", address, "-verify_return_error", *flags).stdout


def https(nginx, **how):
    assert nginx.handshake(**how) == nginx.worker


def hello_retry(nginx):
    said = s_client(nginx, "retry", "-CAfile", nginx.cert, "-groups", "X25519:P-384", "-msg")
    assert said.count("ClientHello") == 2


def early_data_on(nginx):
    assert int(tls.http_get(nginx.ports["early"], nginx.cert, tls.TLS13)) == nginx.worker


def regex_name(nginx):
    with nginx.connect(site=BY_REGEX) as stream:
        assert tls.get_page(stream) == "some"


def http2(nginx):
    port = nginx.ports["http2"]
    curl = [needs.program("curl"), "-q", "-sS", "--noproxy", "*", "--http2", "--cacert", nginx.cert]
    page = run(*curl, "--resolve", f"localhost:{port}:{ports.HOST}", f"https://localhost:{port}/")
    assert page.stdout == "HTTP/2.0"


def stream_service(nginx):
    with tls.connect(nginx.ports["stream"], nginx.cert, tls.TLS13) as stream:
        expect_line(stream, b"stream")


def mail(nginx):
    def start_tls(plain):
        expect_line(plain, b"220")
        plain.sendall(b"STARTTLS\r\n")
        expect_line(plain, b"220")

    with tls.connect(nginx.ports["mail"], nginx.cert, tls.TLS13, before_tls=start_tls) as stream:
        stream.sendall(b"NOOP\r\n")
        expect_line(stream, b"250")


def client_certificate(nginx, service="clients", version=tls.TLS13, revoked=False):
    key = keys.ec(serial=1)
    context = tls.client_context(nginx.cert, version)
    context.load_cert_chain(nginx.backend.authority.issue(key, "ana", revoked), key.path)
    with (
        socket.create_connection((ports.HOST, nginx.ports[service]), wait.PATIENCE) as plain,
        context.wrap_socket(plain, server_hostname="localhost") as stream,
    ):
        assert tls.get_page(stream) == "CN=ana"


def revoked_client(nginx):
    with pytest.raises(ConnectionError, match="400"):
        client_certificate(nginx, "ocsp", revoked=True)
    nginx.wait_for_log("certificate revoked")


def stapling(nginx):
    """The first handshake makes nginx ask the responder."""
    flags = "-status", "-CAfile", nginx.backend.authority.cert
    wait.until(lambda: "Cert Status: good" in s_client(nginx, "stapling", *flags), "a staple")


VISITS = {
    "TLS 1.3": https,
    "TLS 1.2": partial(https, version=tls.TLS12),
    "RSA key exchange": partial(https, version=tls.TLS12, ciphers=tls.DECRYPTING),
    "HelloRetryRequest": hello_retry,
    "ssl_early_data": early_data_on,
    "regex name with an EC key": regex_name,
    "certificate from a variable": partial(https, site="variable.test"),
    "HTTP/2": http2,
    "stream": stream_service,
    "mail": mail,
    "client certificate": client_certificate,
    "ssl_ocsp, TLS 1.3": partial(client_certificate, service="ocsp"),
    "ssl_ocsp, TLS 1.2": partial(client_certificate, service="ocsp", version=tls.TLS12),
    "ssl_ocsp, revoked": revoked_client,
    "stapling": stapling,
}


def serves_another_during(nginx, visit, patience):
    """Both connections must succeed in the end."""
    with ThreadPoolExecutor(2) as clients:
        with nginx.holding() as wait_for_request:
            held = clients.submit(visit, nginx)
            wait_for_request()
            other = clients.submit(nginx.handshake, site=ORDINARY)
            served = bool(futures.wait([other], patience).done)
            assert not held.done(), held.result()
        held.result()
        assert other.result() == nginx.worker
    return served


@pytest.mark.parametrize("name", VISITS)
def test_another_connection_is_served_while_the_nodes_are_asked(nginx, name):
    assert serves_another_during(nginx, VISITS[name], wait.PATIENCE)


@pytest.mark.parametrize("name", VISITS)
def test_without_the_module_it_is_not(plain_nginx, name):
    assert not serves_another_during(plain_nginx, VISITS[name], 0.1)


def test_an_upstream_key_which_blocks_works_among_paused_handshakes(nginx):
    fetch = partial(tls.http_get, nginx.ports["proxy"], nginx.cert)
    with ThreadPoolExecutor(8) as clients:
        assert list(clients.map(fetch, 16 * tls.VERSIONS)) == 32 * ["CN=localhost"]


@pytest.mark.parametrize("active", [True, False])
def test_it_starts_jobs_only_if_the_provider_is_active(lab, key, active):
    env = lab.provider_env if active else build.host_environment()
    nginx = NginxWithModule(lab, key.path, key.cert, workers=1, env=env).start()
    wait.until(lambda: job_count(nginx.handshake()) == int(active), "the right number of jobs")


def other_descriptors(nginx, worker):
    return procfs.descriptor_count(worker) - len(nginx.links(worker))


def wait_until_idle(nginx):
    """Returns how many descriptors the worker then has, besides its links."""
    worker = nginx.worker
    wait.until(lambda: job_count(worker) == 0, "the idle jobs to be freed")
    return other_descriptors(nginx, worker)


def test_a_burst_succeeds_and_those_who_leave_leave_nothing(nginx, provider):
    """worker_connections has room for the clients, and none for a descriptor for each job."""
    worker, leavers = nginx.worker, 20
    context = tls.client_context(nginx.cert, tls.TLS13)

    def visit():
        with (
            socket.create_connection((ports.HOST, nginx.port), wait.PATIENCE) as plain,
            context.wrap_socket(plain, server_hostname="localhost") as stream,
        ):
            return int(tls.get_page(stream))

    idle, links = wait_until_idle(nginx), nginx.links(worker)
    half_closed = procfs.connections(worker, (procfs.TCP_CLOSE_WAIT,))
    with ThreadPoolExecutor(BURST) as clients, nginx.holding():
        leaving = [nginx.say_hello(nginx.port, tls.VERSIONS[i % 2]) for i in range(leavers)]
        visits = [clients.submit(visit) for _ in range(BURST)]
        wait.until(lambda: job_count(worker) >= leavers + BURST, "all to be paused at once")
        added = other_descriptors(nginx, worker) - idle - leavers - BURST
        for index, client in enumerate(leaving):
            with_reset = index < leavers // 2
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", with_reset, 0))
            client.close()
        assert nginx.handshake(site=ORDINARY) == worker
    assert [each.result() for each in visits] == BURST * [worker]
    if provider == "released":
        assert added == 2 * TURNS
        assert len(nginx.links(worker) - links) <= 3 * TURNS
    else:
        assert added == 0
        assert len(nginx.links(worker)) <= 2 * len(nginx.backend.cluster.nodes)
    assert wait_until_idle(nginx) == idle
    if provider == "current":
        assert procfs.connections(worker, (procfs.TCP_CLOSE_WAIT,)) <= half_closed


def outlast_the_timer(nginx, wait_for_request):
    """Returns a connection whose time ran out while its handshake was paused."""
    late = nginx.say_hello(nginx.ports["impatient"])
    wait_for_request()
    with socket.create_connection((ports.HOST, nginx.ports["impatient"]), wait.PATIENCE) as later:
        later.sendall(b"\x16")  # the first byte of a handshake
        assert later.recv(1) == b""
    return late


def is_open_in(worker, client):
    return (client.getpeername()[1], client.getsockname()[1]) in procfs.connections(worker)


def read_to_end(client):
    with client, client.makefile("rb") as reader:
        return reader.read()


def test_a_time_out_closes_the_connection_once_its_job_ends(nginx):
    logged = len(nginx.log)
    with nginx.holding() as wait_for_request:
        late = outlast_the_timer(nginx, wait_for_request)
        assert nginx.handshake(site=ORDINARY)
        assert is_open_in(nginx.worker, late)
    read_to_end(late)
    assert len(re.findall("client timed out.* while SSL handshaking", nginx.log[logged:])) == 2


def test_each_failure_is_logged_with_its_own_cause(lab, backend, provider):
    nginx = start(lab, backend, environment(lab, provider, timeout_ms=1000))
    logged = len(nginx.log)  # a first handshake may have timed out
    with nginx.holding() as wait_for_request:
        clients = [nginx.say_hello(nginx.port) for _ in range(3)]
        wait_for_request()
        with pytest.raises(OSError, match="HANDSHAKE_FAILURE"):
            nginx.handshake(tls.TLS12, ciphers="kRSA", site=ORDINARY)
        assert nginx.handshake(site=ORDINARY)
        for client in clients:
            read_to_end(client)
    failures = re.findall(r"SSL_do_handshake\(\) failed.*", nginx.log[logged:])
    ours = [line for line in failures if re.search("did not answer in time|too few nodes", line)]
    (theirs,) = set(failures) - set(ours)
    assert len(ours) == len(clients)
    assert "no shared cipher" in theirs
    assert "no shared cipher" not in "".join(ours)
    wait.until(lambda: tls.serves(nginx), "service to resume")


def test_a_reload_lets_the_old_worker_finish(nginx):
    old = nginx.worker
    with ThreadPoolExecutor(1) as clients, nginx.holding() as wait_for_request:
        held = clients.submit(nginx.handshake)
        wait_for_request()
        nginx.process.signal(nginx.RELOAD_SIGNAL)
        nginx.wait_for_log(rf"{old}#\d+: gracefully shutting down")
        assert nginx.handshake(site=ORDINARY) != old
    assert held.result() == old
    nginx.wait_for_log(f"worker process {old} exited with code 0")
    assert serves_another_during(nginx, https, wait.PATIENCE)


def test_a_retiring_worker_stays_for_a_job_whose_connection_has_no_timer(lab, backend, provider):
    nginx = start(lab, backend, environment(lab, provider), main="worker_shutdown_timeout 1ms;")
    old = nginx.worker
    with nginx.holding() as wait_for_request:
        late = outlast_the_timer(nginx, wait_for_request)
        nginx.process.signal(nginx.RELOAD_SIGNAL)
        nginx.wait_for_log(rf"{old}#\d+: gracefully shutting down")
        assert nginx.handshake(site=ORDINARY) != old
    assert read_to_end(late), "the worker left before the signature came"
    nginx.wait_for_log(f"worker process {old} exited with code 0")


def test_a_fast_shutdown_does_not_wait_for_jobs(lab, backend, provider):
    nginx = start(lab, backend, environment(lab, provider))
    worker = nginx.worker
    with nginx.holding(), ExitStack() as clients:
        for _ in range(TURNS + 2):
            clients.enter_context(nginx.say_hello(nginx.port))
        wait.until(lambda: job_count(worker) >= TURNS + 2, "all to be paused")
        assert nginx.process.stop() == 0
    assert f"worker process {worker} exited with code 0" in nginx.log
