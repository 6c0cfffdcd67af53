"""Jars from Maven Central, resolved once by Spark's own Ivy and kept in the cache."""

import os
import re
import subprocess
import sys
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pyspark
from filelock import FileLock

from boostbench.base import cache
from boostbench.errors import Unavailable


def resolve(coordinates: str, without: str = "") -> list[Path]:
    """The jars of a package and of what it needs, except the `group:artifact`s in `without`."""
    folder = cache.root() / "jars" / re.sub(r"[^\w.]+", "-", coordinates)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (done := folder / "complete").exists():
            _fetch(coordinates, without, folder)
            done.touch()
    return sorted((folder / "jars").glob("*.jar"))


def _fetch(coordinates: str, without: str, folder: Path) -> None:
    home = Path(pyspark.__file__).parent
    (nothing := folder / "nothing.py").touch()
    # By default Spark would also ask a community repository. The variable is Spark's own.
    mirror = os.environ.get("DEFAULT_ARTIFACT_REPOSITORY")
    (settings := folder / "ivy.xml").write_text(
        '<ivysettings><settings defaultResolver="central"/><resolvers><ibiblio name="central" '
        f'm2compatible="true" {f"root={quoteattr(mirror)}" if mirror else ""}/></resolvers>'
        "</ivysettings>"
    )
    command = [str(home / "bin" / "spark-submit"), "--conf", f"spark.jars.ivy={folder}"]
    command += ["--conf", f"spark.jars.ivySettings={settings}"]
    command += ["--packages", coordinates, "--exclude-packages", without, str(nothing)]
    variables = {"SPARK_HOME": str(home), "PYSPARK_PYTHON": sys.executable}
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        print(done.stdout, done.stderr)
        cause = re.search(r"(unresolved dependency|download failed)[^\]\n]*", done.stderr)
        raise Unavailable(
            f"{coordinates} could not be fetched from Maven Central: "
            + (cause[0] if cause else "the log has Spark's output.")
        )
