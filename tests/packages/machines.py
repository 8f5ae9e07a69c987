"""Throwaway machines: each is an overlay of this one, without the checkout, on a private bridge."""

import os
import shutil
import subprocess
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1]
BUILD = Path(os.environ.get("HERMES_BUILD", SOURCE / "build"))
PACKAGES = (
    "hermes-provider",
    "hermes-pkcs11",
    "libnginx-mod-hermes",
    "hermes-auxd",
    "hermes-dealer",
)
ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
ENVIRONMENT |= {"HOME": "/root", "LC_ALL": "C", "DEBIAN_FRONTEND": "noninteractive"}
ENVIRONMENT |= {"SYSTEMD_TPM2_DEVICE": "swtpm:path=/run/tpm/socket"}
PATIENCE = 300


def run(*command, status=0, env=None):
    done = subprocess.run(
        [str(word) for word in command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=env,
        timeout=PATIENCE,
        check=False,
    )
    assert status in (None, done.returncode), f"{command}: {done.returncode}\n{done.stdout}"
    return done.stdout


def until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.5)


def package(name):
    (path,) = (BUILD / "debs").glob(f"{name}_*.deb")
    return path


def cover(directory, mode="755"):
    directory.mkdir(parents=True, exist_ok=True)
    run("mount", "-t", "tmpfs", "-o", f"mode={mode}", "tmpfs", directory)


class Network:
    def __init__(self, folder):
        assert os.getpid() == 1, "run these tests through scripts/test-packages"
        self.folder = folder
        cover(folder)
        cover(Path("/run"))
        run("ip", "link", "add", "switch", "up", "type", "bridge")

    def plug_in(self, name, address):
        run("ip", "netns", "add", name)
        run(*f"ip link add to-{name} up master switch type veth peer eth0 netns {name}".split())
        run("ip", "-n", name, "address", "add", f"{address}/24", "dev", "eth0")
        for link in ("lo", "eth0"):
            run("ip", "-n", name, "link", "set", link, "up")


class Machine:
    def __init__(self, network, name, address):
        self.name, self.address = name, address
        self.root = network.folder / "roots" / address
        network.plug_in(name, address)
        self._mount(network.folder / name)
        self._forget_this_host()
        shutil.copy(HERE / "systemctl", self.path("/usr/local/sbin"))

    def _mount(self, layers):
        for folder in (self.root, layers / "upper", layers / "work"):
            folder.mkdir(parents=True)
        options = f"lowerdir=/,upperdir={layers}/upper,workdir={layers}/work"
        run("mount", "-t", "overlay", "-o", options, "overlay", self.root)
        run("mount", "-t", "proc", "proc", self.path("/proc"))
        cover(self.path("/dev"))
        for device in ("null", "zero", "random", "urandom"):
            run("cp", "-a", f"/dev/{device}", self.path("/dev"))
        self.path("/dev/fd").symlink_to("/proc/self/fd")

    def _forget_this_host(self):
        for folder in (SOURCE, BUILD, "/root", "/run", "/var/lib/apt/lists"):
            cover(self.path(folder))
        cover(self.path("/tmp"), "1777")
        self.path("/var/lib/man-db/auto-update").unlink(missing_ok=True)  # slow
        self.path("/usr/sbin/policy-rc.d").unlink(missing_ok=True)

    def path(self, inside):
        return self.root / Path("/root", inside).relative_to("/")

    def sh(self, script, status=0):
        enter = ["nsenter", f"--net=/run/netns/{self.name}", "chroot", self.root]
        shell = ["bash", "-eo", "pipefail", "-c", f"cd\n{script}"]
        return run(*enter, *shell, status=status, env=ENVIRONMENT)

    def unpack(self, tree):
        script = 'tar -C "$0" -c . | tar -C "$1" -x --keep-directory-symlink'
        run("bash", "-c", script, tree, self.root)

    def reach(self, network):
        """Gives it an scp that copies to and from the other machines."""
        self.path("/machines").mkdir()
        for other in (network.folder / "roots").iterdir():
            if other != self.root:
                self.path(f"/machines/{other.name}").mkdir()
                run("mount", "--rbind", other, self.path(f"/machines/{other.name}"))
        shutil.copy(HERE / "scp", self.path("/usr/local/bin"))

    def give_tpm(self):
        """An emulated one, with a seed of its own."""
        shutil.copy(HERE / "systemd-creds", self.path("/usr/local/bin"))
        self.sh("""
            mkdir /run/tpm
            swtpm socket --tpm2 --daemon --tpmstate dir=/run/tpm --log file=/run/tpm/log \
                --server type=unixio,path=/run/tpm/socket --flags not-need-init,startup-clear \
                --ctrl type=unixio,path=/run/tpm/socket.ctrl &>/run/tpm/output
        """)

    def give_website(self):
        """An ordinary nginx site with an ordinary key, which this machine trusts."""
        cover(self.path("/etc/nginx/sites-enabled"))
        self.path("/etc/nginx/sites-enabled/www").write_text(
            "server { listen 443 ssl; server_name www.example; return 200 'Hello';\n"
            "ssl_certificate /etc/ssl/certs/www.crt;\n"
            "ssl_certificate_key /etc/ssl/private/www.pem; }\n"
        )
        self.sh("""
            openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=www.example \
                -keyout /etc/ssl/private/www.pem -out /etc/ssl/certs/www.crt
            cat /etc/ssl/certs/www.crt >> /etc/ssl/certs/ca-certificates.crt
        """)

    def fetch(self, status=0):
        return self.sh("curl -fsS --resolve www.example:443:127.0.0.1 https://www.example/", status)
