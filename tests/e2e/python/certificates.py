"""Certificates for a test, and the settings that use them."""

import ssl
import subprocess


def make_certificates(folder):
    """An authority, its certificates for the broker and a client, and a stranger's own."""

    def make(name, *flags):
        command = ["openssl", "req", "-x509", "-nodes", "-subj", f"/CN={name}", *flags]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    signed = ["-CA", "ca.pem", "-CAkey", "ca.key"]
    make("ca")
    make("localhost", *signed, "-addext", "subjectAltName=DNS:localhost")
    make("app", *signed)
    make("stranger")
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
