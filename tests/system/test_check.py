"""hermes-dealer check: each mistake in a set-up gets its own message and cure."""

from harness import build, errors, files, keys
from harness.process import run

PREFERENCE = "?provider!=hermes"
MODULE = f"module = {build.PROVIDER}"

# What to replace in a good openssl.cnf, with what, and the cause that check must name.
MISTAKES = [
    ("[providers]", "[providers", r"syntax error on line \d+"),
    ("openssl_conf = init", "", "does not activate it"),
    ("hermes = hermes_sect", "", "does not activate it"),
    (f"{MODULE}\nactivate = 1", MODULE, "does not activate it"),
    (MODULE, "module = absent.so", "does not give the full path"),
    (MODULE, f"{MODULE}.absent", r"module path .* is wrong: .*\.absent: No such file"),
    (MODULE, f"module = {build.SOURCE}/LICENSE", "did not load the module .*LICENSE"),
    ("default = default_sect", "", "default provider is not active"),
    ("alg_section = algorithms", "", "has no default_properties"),
    (PREFERENCE, "provider!=hermes", r"lacks the '\?'"),
    (PREFERENCE, "?provider=hermes", "prefers Hermes"),
    (MODULE, f"{MODULE}\ntimeout_ms = soon", "timeout_ms.*correct that setting"),
]


def check(lab, *arguments, status):
    return run(build.DEALER, "check", *arguments, env=lab.provider_env, status=status)


def test_check_passes_a_working_set_up(lab, cluster, key):
    report = check(lab, cluster.split(key), "--cert", key.cert, status=0).stdout
    for node in cluster:
        assert node.address in report
    assert "restart it once" in report


def test_check_names_each_mistake_in_the_configuration(lab, cluster, key):
    key_file = cluster.split(key)
    good = lab.openssl_conf.read_text()

    def check_with(conf, status=1):
        env = {**lab.provider_env, "OPENSSL_CONF": str(conf)}
        return run(build.DEALER, "check", key_file, env=env, status=status)

    def edited(old, new):
        assert old in good
        return lab.file("openssl.cnf", good.replace(old, new).encode())

    errors.assert_explains(run(build.DEALER, "check", key_file, status=1), "CONF is not set")
    errors.assert_explains(check_with(lab.path("absent.cnf")), "cannot read .*absent.cnf")
    for old, new, cause in MISTAKES:
        errors.assert_explains(check_with(edited(old, new)), cause)
    for harmless in ("?provider=default", "?fips=no, ?provider != hermes"):
        check_with(edited(PREFERENCE, harmless), status=0)


def test_check_finds_a_bad_setting_for_a_key_file_that_only_decrypts(lab, cluster, key):
    key_file = cluster.split(key, "--allow", "decrypt")
    check(lab, key_file, status=0)
    env = lab.provider_env_with(hedge_ms=0)
    errors.assert_explains(run(build.DEALER, "check", key_file, env=env, status=1), "hedge_ms")


def test_check_names_the_certificate_of_another_key(lab, cluster, key):
    key_file = cluster.split(key)
    causes = {keys.rsa(serial=1).cert: "does not match", key.path: "holds no certificate"}
    for path, cause in causes.items():
        errors.assert_explains(check(lab, key_file, "--cert", path, status=1), str(path), cause)


def test_check_names_a_dead_or_lying_node(lab, cluster, key):
    key_file = cluster.split(key)
    node = cluster["b"]
    node.kill()
    errors.assert_explains(check(lab, key_file, status=1), r"\bb\b", "refused")
    node.start(lie="wrong")
    errors.assert_explains(check(lab, key_file, status=1), r"\bb\b", "wrong")


def test_check_names_a_wrong_or_damaged_file(lab, cluster, key):
    causes = {
        lab.path("absent.key"): "No such file",
        key.path: "not a Hermes key file",
        cluster.admin: "role file",
    }
    good = cluster.split(key).read_bytes()
    for damage in files.DAMAGE.values():
        causes[lab.file("bad.key", damage(good))] = "damaged"
    for path, cause in causes.items():
        errors.assert_explains(check(lab, path, status=1), str(path), cause)
