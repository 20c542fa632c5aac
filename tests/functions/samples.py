"""The packages that the tests upload, built from code/ against the worker's jars."""

import io
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
WORKER = Path(os.environ.get("GEMINGA_WORKER", BUILD / "worker"))

# It has samples.Exclaim, samples.Count and samples.Ruin.
JAR = BUILD / "functions/function.jar"
# It names its source, samples.FolderSource, and its sink, samples.FileSink.
NAR = BUILD / "functions/connector.nar"


def archive(files):
    contents = io.BytesIO()
    with zipfile.ZipFile(contents, "w") as out:
        for name, data in {"META-INF/MANIFEST.MF": "Manifest-Version: 1.0\n", **files}.items():
            out.writestr(zipfile.ZipInfo(name), data)
    return contents.getvalue()


def build_samples(scratch):
    def classes(*names):
        paths = [path for name in names for path in scratch.glob(f"samples/{name}*.class")]
        return {f"samples/{path.name}": path.read_bytes() for path in paths}

    javac = ["javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "--release", "17", "-d", scratch]
    lints = ["-Xlint:all,-classfile,-path,-try", "-Werror"]
    sources = HERE.glob("code/*.java")
    subprocess.run([*javac, *lints, "-cp", f"{WORKER}/lib/*", *sources], check=True)
    # A NAR has classes of its own, and bundled jars. The source is of one kind, the sink the other.
    nar = classes("FolderSource") | {
        "META-INF/bundled-dependencies/": b"",  # Pulsar tells a NAR by this entry.
        "META-INF/bundled-dependencies/sink.jar": archive(classes("FileSink")),
        "META-INF/services/pulsar-io.yaml": (HERE / "code/pulsar-io.yaml").read_bytes(),
    }
    JAR.parent.mkdir(exist_ok=True)
    for path, files in ((JAR, classes("Exclaim", "Count", "Ruin")), (NAR, nar)):
        # Another process of the same run may be reading the last one.
        fresh = path.with_suffix(f".{os.getpid()}")
        fresh.write_bytes(archive(files))
        fresh.replace(path)


def jar_with_prefix(folder, prefix):
    """Another release of the jar, whose samples.Exclaim starts each output with the prefix."""
    path = shutil.copy(JAR, folder / f"{prefix}.jar")
    with zipfile.ZipFile(path, "a") as jar:
        jar.writestr("prefix.txt", prefix)
    return path
