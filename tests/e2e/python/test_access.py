"""Logging in and grants, with the official client."""

import json
import subprocess
import time
import urllib.error
import urllib.request

import pulsar
import pytest
from certificates import make_certificates, tls_settings
from harness import BINARY, NAMESPACE, TOPICS, eventually, publish, receive, subscribe, texts
from tools import output

KEY = "data:,0123456789abcdef0123456789abcdef"
BCRYPT_OF_SESAME = "$2b$05$YGoMnotxmR/jQT3wqFpCv.25Wh1w2ydyAw7lWpPsyjnqoWQZo0AuG"


def token_of(role, *flags, key=KEY):
    command = [BINARY, "tokens", "create", "--secret-key", key, "--subject", role, *flags]
    return subprocess.check_output(command, text=True).strip()


def call(broker, token, method, path, body=None):
    data = None if body is None else json.dumps(body).encode()
    headers = {"Authorization": f"Bearer {token}"}
    request = urllib.request.Request(broker.web_url + path, data, headers, method=method)
    with urllib.request.urlopen(request, timeout=30) as response:
        return json.loads(response.read() or "null")


@pytest.fixture(scope="module")
def certs(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certs"))


@pytest.fixture(scope="module")
def root():
    return token_of("root")


@pytest.fixture
def broker(start_broker, certs, root):
    """The role "app" may use public/default."""
    broker = start_broker(
        **tls_settings(certs),
        authenticationEnabled="true",
        authenticationProviders="token,tls,basic",
        tokenSecretKey=KEY,
        basicAuthConf=f"data:,app:{BCRYPT_OF_SESAME}",
        authorizationEnabled="true",
        superUserRoles="root",
    )
    call(broker, root, "POST", f"{NAMESPACE}/permissions/app", ["produce", "consume"])
    call(broker, root, "PUT", "/admin/v2/namespaces/public/closed")
    yield broker
    for secret in (root, KEY.removeprefix("data:,"), "sesame", BCRYPT_OF_SESAME):
        assert secret not in broker.log.read_text()


@pytest.fixture
def connect(broker, certs):
    clients = []

    def connect(authentication, lookup="url_tls", patience_s=30):
        options = {"authentication": authentication, "operation_timeout_seconds": patience_s}
        options["tls_trust_certs_file_path"] = str(certs / "ca.pem")
        clients.append(pulsar.Client(getattr(broker, lookup), **options))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


@pytest.mark.parametrize("lookup", ["url_tls", "web_url_tls"])
@pytest.mark.parametrize("method", ["token", "tls", "basic"])
def test_each_login_opens_what_was_granted_and_no_more(connect, certs, method, lookup):
    login = {
        "token": pulsar.AuthenticationToken(token_of("app")),
        "tls": pulsar.AuthenticationTLS(str(certs / "app.pem"), str(certs / "app.key")),
        "basic": pulsar.AuthenticationBasic("app", "sesame"),
    }[method]
    client = connect(login, lookup)
    publish(client, ["hello"])
    assert texts(receive(subscribe(client), 1)) == ["hello"]
    # Over HTTP, the client has one error for every status.
    refusal = pulsar.AuthorizationError if lookup == "url_tls" else pulsar.PulsarException
    with pytest.raises(refusal):
        client.create_producer("public/closed/t")


def test_bad_credentials_are_refused(broker, connect, root):
    bad_tokens = [token_of("app", "--expiry-time=-1m"), token_of("app", key=KEY + "x")]
    bad_tokens.append(f"eyJhbGciOiJub25lIn0.{root.split('.')[1]}.")  # {"alg":"none"}
    logins = [pulsar.AuthenticationToken(token) for token in bad_tokens]
    for login in [*logins, pulsar.AuthenticationBasic("app", "barley"), None]:
        # The client takes any refusal of CONNECT for a lost connection, and tries again.
        with pytest.raises(pulsar.Timeout):
            connect(login, patience_s=1).create_producer("t")
    for token in bad_tokens:
        with pytest.raises(urllib.error.HTTPError, match="401"):
            call(broker, token, "GET", TOPICS)
    assert call(broker, root, "GET", TOPICS) == []


def test_an_issued_token_works_until_its_grant_is_revoked(broker, connect, root):
    wish = {"role": "billing", "namespace": "public/default"}
    token = call(broker, root, "POST", "/geminga/v1/tokens", wish)["token"]
    client = connect(pulsar.AuthenticationToken(token), "url")
    consumer = subscribe(client)
    call(broker, root, "DELETE", f"{NAMESPACE}/permissions/billing")
    assert call(broker, root, "GET", f"{TOPICS}/t/stats")["subscriptions"]["s"]["consumers"] == []
    eventually(lambda: not consumer.is_connected())


def test_an_expired_token_is_renewed_on_the_same_connection(broker, connect, root):
    lasting = token_of("app")
    brief, deadline = token_of("app", "--expiry-time=4s"), time.time() + 2
    given = []

    def supply():
        given.append(brief if time.time() < deadline else lasting)
        return given[-1]

    def address():
        return call(broker, root, "GET", f"{TOPICS}/t/stats")["publishers"][0]["address"]

    producer = connect(pulsar.AuthenticationToken(supply), "url").create_producer("t")
    before = address()
    eventually(lambda: lasting in given)
    producer.send(b"still here")
    assert address() == before


def test_the_login_of_a_command_is_not_taken_for_that_of_a_cluster(broker, root):
    admin = ["admin", "--admin-url", broker.web_url, "--tls-allow-insecure"]
    admin += ["--auth-plugin", "token", "--auth-params", f"token:{root}"]
    west = ["west", "--url", broker.web_url]
    output(*admin, "clusters", "create", *west)
    data = call(broker, root, "GET", "/admin/v2/clusters/west")
    assert not data.get("authenticationPlugin")
    assert not data.get("tlsAllowInsecureConnection")

    login = ["--auth-plugin", "AuthenticationToken", "--auth-parameters", "token:theirs"]
    output(*admin, "clusters", "update", *west, *login, "--tls-allow-insecure")
    data = call(broker, root, "GET", "/admin/v2/clusters/west")
    assert data["authenticationPlugin"] == "AuthenticationToken"
    assert data["authenticationParameters"] == "token:theirs"
    assert data["tlsAllowInsecureConnection"]
