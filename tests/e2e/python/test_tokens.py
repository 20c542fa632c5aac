"""`geminga tokens`, checked against Python's HMAC and the openssl command."""

import base64
import hmac
import json
import subprocess
import time
import urllib.request

import pytest
from harness import BINARY


def tokens(*arguments, status=0, stdin=None):
    command = [BINARY, "tokens", *arguments]
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=60)
    assert result.returncode == status, result.stderr
    return (result.stderr if status else result.stdout).strip()


def decode(part):
    return base64.urlsafe_b64decode(part + "==")


def test_a_secret_key_makes_standard_tokens(tmp_path):
    key = tmp_path / "secret.key"
    tokens("create-secret-key", "--output", key)
    assert key.stat().st_mode & 0o077 == 0
    token = tokens("create", "-sk", f"file://{key}", "-s", "app", "-e", "2h", "-hs", "kid=1")
    signed, signature = token.rsplit(".", 1)
    assert decode(signature) == hmac.digest(key.read_bytes(), signed.encode(), "sha256")

    header, claims = map(json.loads, tokens("show", "--stdin", stdin=token).split("---"))
    assert header == {"alg": "HS256", "kid": "1"}
    assert claims["exp"] == pytest.approx(time.time() + 7200, abs=120)
    assert tokens("validate", "-sk", key, token) == f"{{sub=app, exp={claims['exp']}}}"

    other = "data:;base64," + tokens("create-secret-key", "--base64")
    assert "signature" in tokens("validate", "-sk", other, token, status=1)
    old = tokens("create", "-sk", other, "-s", "app", "--expiry-time=-1m")
    assert "expired" in tokens("validate", "-sk", other, old, status=1)


def test_a_key_pair_works_as_der_and_as_pem(tmp_path):
    private, public, pem = (tmp_path / name for name in ("private.key", "public.key", "public.pem"))
    tokens("create-key-pair", "--output-private-key", private, "--output-public-key", public)
    token = tokens("create", "--private-key", private, "--subject", "app")
    subprocess.run(["openssl", "pkey", "-in", private, "-pubout", "-out", pem], check=True)
    assert tokens("validate", "-pk", public, token) == "{sub=app}"
    assert tokens("validate", "-pk", pem, token) == "{sub=app}"

    signed, signature = token.rsplit(".", 1)
    sign = ["openssl", "dgst", "-sha256", "-sign", private]
    assert subprocess.check_output(sign, input=signed.encode()) == decode(signature)
    assert "not a private key" in tokens("create", "-pk", public, "-s", "app", status=1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["create", "-sk", "x"], "--subject"),
        (["create", "-s", "app"], "either --secret-key or --private-key"),
        (["create", "-s", "app", "-e", "soon"], "--expiry-time"),
        (["create-key-pair"], "--output-private-key"),
    ],
)
def test_a_bad_command_line_names_its_fault(arguments, cause):
    assert cause in tokens(*arguments, status=2)


def test_a_huge_number_in_an_unrelated_claim_spoils_no_token(start_broker):
    key = "0123456789abcdef" * 2
    broker = start_broker(
        authenticationEnabled="true", authenticationProviders="token", tokenSecretKey=f"data:,{key}"
    )

    def encode(part):
        return base64.urlsafe_b64encode(part).rstrip(b"=")

    signed = encode(b'{"alg":"HS256"}') + b"." + encode(b'{"sub":"a","n":9223372036854775808}')
    token = signed + b"." + encode(hmac.digest(key.encode(), signed, "sha256"))
    request = urllib.request.Request(
        f"{broker.web_url}/admin/v2/clusters", headers={"Authorization": b"Bearer " + token}
    )
    with urllib.request.urlopen(request) as response:
        assert response.read() == b'["standalone"]'
