"""Giving `split` a file as people have it."""

import base64
import json
import textwrap

from . import build, keys
from .admin import unchanged
from .cluster import Cluster
from .errors import assert_explains
from .openssl import assert_signs_like
from .process import run

PASSPHRASE = "sésame ouvre-toi"
PASSIN = ("--passin", f"pass:{PASSPHRASE}")


class Importer:
    def __init__(self, lab):
        self.lab = lab
        self.cluster = Cluster(lab, 3).start()

    def split(self, contents, *flags, piped=False, status=0, env=None):
        source = "-" if piped else self.lab.file("source", contents)
        self.out = self.lab.folder("out") / "www.key"
        naming = ("--name", self.out.parent.name, "--threshold", 2, "--out", self.out)
        command = (build.DEALER, "--identity", self.cluster.admin, "split", source, *naming, *flags)
        return run(*command, stdin=contents if piped else b"", status=status, env=env)

    def accepts(self, contents, key, *flags, **options):
        self.split(contents, *flags, **options)
        assert_signs_like(self.lab, self.out, key)

    def refuses(self, contents, cause, *flags):
        with unchanged(self.cluster):
            assert_explains(self.split(contents, *flags, status=1), cause)
        assert not list(self.out.parent.iterdir())


def commented(key):
    return textwrap.indent(key.path.read_text(), "# ")


MANGLINGS = {
    "notepad": lambda pem: pem.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda pem: pem.replace("\n", "\r\n").encode("utf-16"),
    "old-mac": lambda pem: pem.replace("\n", "\r").encode(),
    "editor": lambda pem: ("\n\n" + pem.replace("\n", " \t\n\n").rstrip()).encode(),
    "web-page": lambda pem: pem.replace(" ", "\u00a0").encode(),
    "yaml-block": lambda pem: f"tls:\n  key: |\n{textwrap.indent(pem, '    ')}  a: 1\n".encode(),
    "yaml-folded": lambda pem: ("key: '" + pem.replace("\n", " ") + "'").encode(),
    "json": lambda pem: json.dumps({"key": pem}).replace("/", "\\/").encode(),
    "base64": lambda pem: base64.b64encode(pem.encode()) + b"\n",
    "twice": lambda pem: (pem + pem).encode(),
    "bundle": lambda pem: (
        f"0 Bag Attributes\n{keys.rsa().cert.read_text()}{pem}{keys.rsa().cert.read_text()}"
    ).encode(),
    "old-key-commented-out": lambda pem: (commented(keys.rsa(serial=1)) + pem).encode(),
}
