"""hermes.so as a guest in other programs, through OpenSSL's C interface and its command line."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import build, keys, openssl
from harness.hosts import run_host
from harness.nginx import Nginx
from harness.process import run

ENDS_THE_HOST = {"exit", "_exit", "_Exit", "quick_exit", "abort", "__assert_fail", "OPENSSL_die"}
STARTS_A_TASK = {"pthread_create", "thrd_create", "clone", "fork", "system", "posix_spawn"}
CHANGES_THE_HOST = {"signal", "sigaction", "alarm", "setenv", "__gmp_set_memory_functions"}
PRINTS = re.compile(
    r"(__)?v?[fd]?printf(_chk)?|f?puts|f?putc|putchar|perror|stdout|stderr"
    r"|(__)?v?syslog(_chk)?|v?(err|warn)x?|ERR_print_errors(_fp)?"
)

MODULES = {build.PROVIDER: "OSSL_provider_init", build.PKCS11: "C_GetFunctionList"}
EACH_MODULE = pytest.mark.parametrize("module", MODULES, ids=lambda path: path.name)


def symbols(path, which):
    listing = run("nm", "--dynamic", f"--{which}-only", path).stdout
    return {line.split()[-1].partition("@")[0] for line in listing.splitlines()}


@EACH_MODULE
def test_exports_one_symbol(module):
    assert symbols(module, "defined") == {MODULES[module]}


@EACH_MODULE
def test_imports_nothing_that_exits_prints_or_starts_a_thread(module):
    imported = symbols(module, "undefined")
    assert "ERR_set_mark" in imported
    assert not imported & (ENDS_THE_HOST | STARTS_A_TASK | CHANGES_THE_HOST)
    assert not list(filter(PRINTS.fullmatch, imported))

    control = symbols(build.AUXD, "undefined")
    assert control & STARTS_A_TASK or build.sanitizer_runtimes()
    assert list(filter(PRINTS.fullmatch, control))


def test_is_listed_with_its_version(lab):
    listing = openssl.with_provider(lab, "list", "-providers").stdout
    assert re.search(r"name: Hermes\s+version: \d+\.\d+\.\d+\s+status: active", listing)


@pytest.mark.parametrize(
    "subject", ["decryption", "descriptors", "guest", "keys", "lifetime", "signatures"]
)
def test_host_program(lab, cluster, key, subject):
    run_host(lab, subject, cluster.split(key, "--allow", "sign,decrypt"), key)


@pytest.mark.parametrize(
    ("subject", "curve"),
    [*(("ecdsa", curve) for curve in keys.CURVES), ("guest", "P-256"), ("keys", "P-256")],
)
def test_host_program_with_an_ec_key(lab, cluster, subject, curve):
    run_host(lab, subject, cluster.split(keys.ec(curve)), keys.ec(curve))


@pytest.mark.parametrize("subject", ["ed25519", "guest", "keys"])
def test_host_program_with_an_ed25519_key(lab, cluster, subject):
    run_host(lab, subject, cluster.split(keys.ed25519()), keys.ed25519())


@pytest.mark.parametrize("make", [keys.rsa_pss, *keys.KINDS.values()])
def test_a_host_with_its_own_library_context_keeps_its_ordinary_keys(lab, cluster, make):
    run_host(lab, "contexts", cluster.split(make()), make())


@pytest.mark.parametrize("make", [keys.rsa, keys.rsa_pss, keys.ec])
def test_a_host_that_asks_for_a_legacy_key_gets_the_public_numbers(lab, cluster, make):
    run_host(lab, "legacy", cluster.split(make()), make())


@pytest.mark.parametrize("loader", ["CONF_modules_load_file", "OSSL_PROVIDER_load"])
@pytest.mark.parametrize("subject", ["contexts", "legacy"])
@pytest.mark.parametrize("make", [keys.rsa, keys.ec])
def test_a_host_may_load_the_provider_into_the_null_context(lab, cluster, make, subject, loader):
    env = {"HOST_LOADER": loader, "OPENSSL_MODULES": str(build.BUILD)}
    run_host(lab, subject, cluster.split(make()), make(), env)


def test_the_public_key_is_written_in_the_form_asked_for(lab, cluster):
    key_file, plain = cluster.split(keys.ec()), ("-pubout", "-in", keys.ec().path)
    for tool, *form in [
        ("pkey", "-ec_conv_form", "compressed"),
        ("pkey", "-ec_param_enc", "explicit"),
        ("ec", "-conv_form", "hybrid"),
        ("ec", "-conv_form", "compressed", "-outform", "DER"),
    ]:
        written = openssl.with_provider(lab, tool, "-pubout", "-in", key_file, *form).output
        assert written == run("openssl", tool, *plain, *form).output
        assert written == openssl.with_provider(lab, tool, *plain, *form).output
        assert written != run("openssl", tool, *plain, *form[2:]).output


@keys.only_rsa_and_ec  # Ed25519 allocates no numbers
def test_a_host_that_runs_out_of_memory_blames_no_node(lab, cluster, any_key):
    run_host(lab, "scarcity", cluster.split(any_key), any_key)
    assert not [node for node in cluster if "is suspect" in node.log]


def test_threads_forks_and_jobs(lab, cluster, any_key):
    env = {
        **lab.provider_env_with(timeout_ms=60000),
        "HERMES_TEST_NODES": " ".join(str(node.process.pid) for node in cluster),
    }
    run_host(lab, "concurrency", cluster.split(any_key), any_key, env)


def test_decrypting_needs_the_right(lab, cluster, key):
    ciphertext = run("openssl", "pkeyutl", "-encrypt", "-inkey", key.path, stdin=b"secret").output

    def decrypt(key_file, status):
        command = ("pkeyutl", "-decrypt", "-inkey", key_file)
        return openssl.with_provider(lab, *command, stdin=ciphertext, status=status)

    assert "--allow sign,decrypt" in decrypt(cluster.split(key), 1).stderr
    allowed = cluster.split(key, "--allow", "sign,decrypt", name="both")
    assert decrypt(allowed, 0).output == b"secret"


def test_the_time_out_can_be_set(lab, cluster, key):
    """Without the setting's effect, the patient signer would give up before the hasty ones end."""
    command = ("openssl", "dgst", "-sign", cluster.split(key), key.cert)
    for node in cluster:
        node.freeze()
    with ThreadPoolExecutor() as pool:
        patient = pool.submit(run, *command, env=lab.provider_env_with(timeout_ms=600000))
        for settings in ({"timeout_ms": 50, "hedge_ms": 10}, {}):
            hasty = run(*command, env=lab.provider_env_with(**settings), status=1)
            assert "nodes did not answer in time" in hasty.stderr
        assert not patient.done()
        for node in cluster:
            node.thaw()
        assert patient.result().output


def test_nginx_names_a_bad_time_out(lab, cluster, key):
    env = lab.provider_env_with(timeout_ms="5s")
    refusal = Nginx(lab, cluster.split(key), key.cert).test_configuration(status=1, env=env)
    assert re.search(r"openssl\.cnf.*timeout_ms", refusal.stderr)


def test_success_leaves_no_error_from_a_dead_node(lab, cluster, key):
    key_file = cluster.split(key)
    cluster["b"].kill()
    run_host(lab, "guest", key_file, key)


def test_may_be_listed_before_the_default_provider(lab, cluster, any_key):
    conf = f"""
        openssl_conf = init
        [init]
        providers = providers
        alg_section = algorithms
        [algorithms]
        default_properties = ?provider!=hermes
        [providers]
        hermes = hermes
        default = default_provider
        [hermes]
        module = {build.PROVIDER}
        activate = 1
        [default_provider]
        activate = 1
    """
    env = {"OPENSSL_CONF": str(lab.file("openssl.cnf", conf.encode()))}
    key_file = cluster.split(any_key)
    for subject in [
        "guest",
        "keys",
        *{"rsa": [], "ec": ["ecdsa"], "ed25519": ["ed25519"]}[any_key.kind],
    ]:
        run_host(lab, subject, key_file, any_key, env)


def test_public_half_needs_no_node_and_signing_names_the_cause(lab, cluster, key):
    key_file = cluster.split(key)
    for node in cluster:
        node.kill()
    public = openssl.with_provider(lab, "pkey", "-in", key_file, "-pubout")
    assert public.output == run("openssl", "pkey", "-in", key.path, "-pubout").output
    assert public.stderr == ""

    refusal = openssl.sign(lab, key_file, status=1)
    assert refusal.output == b""
    assert re.search(r":hermes:\w+:too few nodes are reachable:", refusal.stderr)


@pytest.mark.parametrize("command", [("pkey",), ("pkey", "-outform", "DER"), ("rsa",)])
def test_asking_for_the_private_key_says_why_not(lab, cluster, key, command):
    refusal = openssl.with_provider(lab, *command, "-in", cluster.split(key), status=1)
    assert refusal.output == b""
    assert "exists only as shares" in refusal.stderr


@pytest.mark.parametrize("options", [(), ("-sigopt", "rsa_padding_mode:pss")])
def test_signs_certificate_requests(lab, cluster, key, options):
    arguments = ("req", "-new", "-subj", "/CN=localhost", "-key", cluster.split(key), *options)
    request = openssl.with_provider(lab, *arguments).output
    checked = run("openssl", "req", "-verify", "-noout", "-text", stdin=request)
    assert "verify OK" in checked.stdout + checked.stderr
    assert ("rsassaPss" in checked.stdout) == bool(options)


def test_the_pkcs11_module_beside_it_with_threads_and_forks(lab, cluster, any_key):
    key_file = cluster.split(any_key)
    directory = lab.folder("keys")
    (directory / "www.key").symlink_to(key_file)
    env = {
        **lab.provider_env_with(timeout_ms=60000),
        "HERMES_TEST_MODULE": str(build.PKCS11),
        "HERMES_KEY_DIR": str(directory),
        "HERMES_TIMEOUT_MS": "60000",
        # TSan does not see that a child makes the fork gate anew, and takes it to be locked.
        "TSAN_OPTIONS": "report_mutex_bugs=0",
    }
    run_host(lab, "pkcs11", key_file, any_key, env)
