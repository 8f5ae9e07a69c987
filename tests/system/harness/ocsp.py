"""A certificate authority with an OCSP responder on loopback."""

import base64
import threading
from datetime import datetime, timedelta, timezone
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import unquote

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.x509 import ocsp

from . import keys, ports
from .keys import Key
from .lab import Lab

DAY = timedelta(days=1)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])


class Authority:
    NAME = "authority"

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._now = datetime.now(timezone.utc).replace(tzinfo=None)
        self._issued: dict[int, tuple[x509.Certificate, bool]] = {}
        own = keys.ec(serial=2)
        self._key = serialization.load_pem_private_key(own.path.read_bytes(), None)
        self.cert = self.issue(own, self.NAME)
        self._cert = x509.load_pem_x509_certificate(self.cert.read_bytes())
        self.address = f"{ports.HOST}:{self._serve()}"

    def issue(self, key: Key, name: str, revoked: bool = False) -> Path:
        cert = (
            x509.CertificateBuilder(_name(self.NAME), _name(name))
            .public_key(x509.load_pem_x509_certificate(key.cert.read_bytes()).public_key())
            .serial_number(len(self._issued) + 1)
            .not_valid_before(self._now - DAY)
            .not_valid_after(self._now + DAY)
            .add_extension(x509.BasicConstraints(name == self.NAME, None), critical=True)
            .sign(self._key, hashes.SHA256())
        )
        self._issued[cert.serial_number] = cert, revoked
        return self._lab.file(f"{name}.crt", cert.public_bytes(serialization.Encoding.PEM))

    def _answer(self, question: bytes) -> bytes:
        request = ocsp.load_der_ocsp_request(question)
        cert, revoked = self._issued[request.serial_number]
        response = ocsp.OCSPResponseBuilder().add_response(
            cert,
            self._cert,
            request.hash_algorithm,
            cert_status=ocsp.OCSPCertStatus.REVOKED if revoked else ocsp.OCSPCertStatus.GOOD,
            this_update=self._now,
            next_update=self._now + DAY,
            revocation_time=self._now if revoked else None,
            revocation_reason=None,
        )
        response = response.responder_id(ocsp.OCSPResponderEncoding.HASH, self._cert)
        response = response.certificates([self._cert])
        return response.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.DER)

    def _serve(self) -> int:
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                body = answer(base64.b64decode(unquote(self.path[1:])))
                self.send_response(200)
                self.send_header("Content-Type", "application/ocsp-response")
                self.end_headers()
                self.wfile.write(body)

        server = self._lab.enter_context(HTTPServer((ports.HOST, self._lab.port()), Handler))
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self._lab.callback(server.shutdown)
        return server.server_port
