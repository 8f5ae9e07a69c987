"""TLS servers on GnuTLS and NSS, through hermes-pkcs11.so. The recipes' tests have Java's."""

import pytest
from harness import tls
from harness.machine import KINDS, WITHOUT_ED25519
from harness.token_servers import Exim, GnutlsServ, Selfserv


@pytest.mark.parametrize(
    ("server", "kind"),
    [
        *((server, kind) for server in (GnutlsServ, Exim) for kind in KINDS),
        *((Selfserv, kind) for kind in WITHOUT_ED25519),
    ],
)
def test_it_serves(machine, lab, server, kind):
    started = server(machine, lab, kind)
    for version in tls.VERSIONS:
        started.handshake(version)


@pytest.mark.parametrize("server", [GnutlsServ, Selfserv])
def test_it_decrypts_for_rsa_key_exchange(machine, lab, server):
    server(machine, lab, "rsa").handshake(tls.TLS12, tls.DECRYPTING)
