"""An OpenID Connect provider on loopback, with the client credentials grant. openssl signs for it."""

import base64
import json
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

AUDIENCE = "millrace"


def encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def openssl(*args: str | Path, stdin: bytes = b"") -> bytes:
    return subprocess.run(["openssl", *args], input=stdin, capture_output=True, check=True).stdout


@contextmanager
def open_provider(key: Path, claims: dict[str, object]) -> Iterator[str]:
    """Yields the issuer, whose /token gives any client a token with those claims."""
    openssl("genrsa", "-out", key, "2048")
    modulus = bytes.fromhex(openssl("rsa", "-in", key, "-noout", "-modulus").decode().split("=")[1])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path == "/keys":
                self.answer({"keys": [{"kty": "RSA", "kid": "only", "n": encoded(modulus), "e": "AQAB"}]})
            else:
                self.answer({"issuer": issuer, "jwks_uri": f"{issuer}/keys", "id_token_signing_alg_values_supported": ["RS256"]})

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            now = int(time.time())
            parts = {"alg": "RS256", "kid": "only"}, {"iss": issuer, "aud": AUDIENCE, "iat": now, "exp": now + 3600, **claims}
            signed = ".".join(encoded(json.dumps(part).encode()) for part in parts)
            signature = encoded(openssl("dgst", "-sha256", "-sign", key, stdin=signed.encode()))
            self.answer({"access_token": f"{signed}.{signature}", "token_type": "Bearer", "expires_in": 3600})

        def answer(self, document: object) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        issuer = f"http://127.0.0.1:{server.server_port}"
        serving = threading.Thread(target=server.serve_forever)
        serving.start()
        try:
            yield issuer
        finally:
            server.shutdown()
            serving.join()
