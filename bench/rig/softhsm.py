"""SoftHSM behind p11-kit's server: a whole key, kept out of the process that uses it."""

from pathlib import Path

from harness import needs, wait
from harness.lab import Lab
from harness.opensc import pkcs11_tool

PIN = "1234"
# Debian 12's p11-kit does not pass CKM_EDDSA on.
KEY_TYPES = {"RSA-2048": "rsa:2048", "P-256": "EC:prime256v1"}


def client_module() -> Path:
    return needs.unpacked("p11-kit-modules", "usr/lib/*/pkcs11/p11-kit-client.so")


def serve(lab: Lab, key: str) -> dict[str, str]:
    """Has it generate a key of that kind. Returns the environment for `client_module`."""
    module = needs.unpacked("libsofthsm2", "usr/lib/*/softhsm/libsofthsm2.so")
    conf = lab.file("softhsm.conf", f"directories.tokendir = {lab.folder('tokens')}\n".encode())
    env = {"SOFTHSM2_CONF": str(conf)}
    officer = ("--label", "bench", "--so-pin", PIN)
    pkcs11_tool(module, "--init-token", *officer, "--init-pin", "--login", "--pin", PIN, **env)
    pkcs11_tool(module, "--pin", PIN, "--keypairgen", "--key-type", KEY_TYPES[key], **env)

    server = needs.unpacked("p11-kit", "usr/libexec/p11-kit/p11-kit-server")
    socket = lab.path("socket")
    command = [server, "--foreground", "--name", socket, "--provider", module, "pkcs11:token=bench"]
    process = lab.spawn("p11-kit", command, {**env, "P11_KIT_PRIVATEDIR": str(server.parent)})
    lab.callback(process.kill)
    wait.until(socket.exists, "p11-kit's server")
    return {"P11_KIT_SERVER_ADDRESS": f"unix:path={socket}"}
