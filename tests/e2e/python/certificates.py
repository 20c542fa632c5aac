"""Certificates for a test, and the settings that use them."""

import ssl
import subprocess

PASSWORD = "s3cret words"


def make_certificate(folder, name, *flags, issuer=None, rsa=False):
    """Returns the settings that have a broker present it."""
    command = ["openssl", "req", "-x509", "-nodes", "-subj", f"/CN={name}", *flags, "-newkey"]
    command += ["rsa:2048"] if rsa else ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key"] if issuer else []
    command += ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
    # Python 3.13 trusts no authority that does not say that it is one.
    command += ["-addext", "keyUsage=digitalSignature,keyEncipherment,keyCertSign"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return {
        "tlsCertificateFilePath": folder / f"{name}.pem",
        "tlsKeyFilePath": folder / f"{name}.key",
    }


def make_certificates(folder):
    """An authority, its certificates for the broker and a client, and a stranger's own."""
    make_certificate(folder, "ca")
    make_certificate(folder, "localhost", "-addext", "subjectAltName=DNS:localhost", issuer="ca")
    make_certificate(folder, "app", issuer="ca")
    make_certificate(folder, "stranger")
    return folder


def tls_settings(certs, **more):
    return {
        "advertisedAddress": "localhost",
        "brokerServicePortTls": 0,
        "webServicePortTls": 0,
        "tlsCertificateFilePath": certs / "localhost.pem",
        "tlsKeyFilePath": certs / "localhost.key",
        "tlsTrustCertsFilePath": certs / "ca.pem",
        **more,
    }


def context_of(certs, name=None):
    context = ssl.create_default_context(cafile=certs / "ca.pem")
    if name:
        context.load_cert_chain(certs / f"{name}.pem", certs / f"{name}.key")
    return context


def make_stores(certs, name, kind):
    """Returns Java's stores of a certificate with its key, and of the authority."""
    own, keys, trusted = (certs / f"{name}.{part}.{kind}" for part in ("own", "keys", "trusted"))
    export = ["openssl", "pkcs12", "-export", "-in", f"{name}.pem", "-inkey", f"{name}.key"]
    convert = ["keytool", "-importkeystore", "-srckeystore", own, "-srcstorepass", PASSWORD]
    trust = ["keytool", "-importcert", "-noprompt", "-file", "ca.pem", "-keystore", trusted]
    for command in (
        [*export, "-certfile", "ca.pem", "-out", own, "-passout", f"pass:{PASSWORD}"],
        [*convert, "-destkeystore", keys, "-deststoretype", kind, "-deststorepass", PASSWORD],
        [*trust, "-storetype", kind, "-storepass", PASSWORD],
    ):
        subprocess.run(command, cwd=certs, check=True, capture_output=True)
    return keys, trusted


def store_settings(prefix, keys, trusted):
    return {
        f"{prefix}EnabledWithKeyStore": "true",
        f"{prefix}KeyStore": keys,
        f"{prefix}KeyStorePassword": PASSWORD,
        f"{prefix}TrustStore": trusted,
        f"{prefix}TrustStorePassword": PASSWORD,
    }
