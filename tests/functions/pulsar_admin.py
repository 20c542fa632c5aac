"""Pulsar's own pulsar-admin, in one JVM for all of its commands."""

import json
import subprocess

from samples import HERE
from standalone import PULSAR_4

TOKEN_PLUGIN = "org.apache.pulsar.client.impl.auth.AuthenticationToken"


def start_shell():
    jars = PULSAR_4.classpath(HERE / "admin")
    command = PULSAR_4.java(str(HERE / "admin/AdminShell.java"), jars=jars)
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


class PulsarAdmin:
    """A command is split at its spaces, and further arguments are passed whole."""

    def __init__(self, shell, broker, token=None):
        self.shell, self.broker = shell, broker
        self.login = ["--auth-plugin", TOKEN_PLUGIN, "--auth-params", token] if token else []

    def run(self, command, *more):
        words = ["--admin-url", self.broker.web_url, *self.login, *command.split(), *more]
        print(*words, sep="\t", file=self.shell.stdin, flush=True)
        output = ""
        for line in self.shell.stdout:
            if line.startswith("\0"):
                return int(line[1:]), output.strip()
            output += line
        raise AssertionError(f"pulsar-admin ended: {output}")

    def __call__(self, *words):
        code, output = self.run(*words)
        assert code == 0, output
        return output

    def json(self, *words):
        return json.loads(self(*words))

    def complaint(self, *words):
        code, output = self.run(*words)
        assert code == 1, output
        return output
