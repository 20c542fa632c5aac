"""Runs the command line as a user would."""

import os
import re
import subprocess

from harness import BINARY


def run(*words, program=BINARY, stdin="", env=None, cwd=None):
    done = subprocess.run(
        [program, *map(str, words)],
        input=stdin,
        capture_output=True,
        text=True,
        timeout=60,
        env={**os.environ, **(env or {})},
        cwd=cwd,
    )
    assert not re.search("Sanitizer|runtime error", done.stderr), done.stderr
    return done


def output(*words, **options):
    done = run(*words, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def store(verb, folder, *flags, code=0):
    """Runs `geminga store`, and returns all that it says."""
    done = run("store", verb, "--data-dir", folder, *flags)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def complaint(*words, code=1, **options):
    done = run(*words, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stderr
