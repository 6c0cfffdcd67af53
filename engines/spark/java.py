"""A JDK that Spark runs on: the machine's if it fits, else one fetched once into the cache."""

import asyncio
import os
import re
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from boostbench.base import cache
from boostbench.errors import Unavailable

# The one that every Spark from 3.5 on supports.
FETCHED = 17


def fitting() -> tuple[int, ...]:
    return (11, 17) if version("pyspark").startswith("3.") else (17, 21)


def provide() -> Path:
    """Point JAVA_HOME at a JDK that fits, and return it."""
    named = os.environ.get("JAVA_HOME")
    candidates = [
        shutil.which("java", path=f"{named}/bin") if named else None,
        shutil.which("java"),
    ]
    homes = (_home_if_fitting(java) for java in candidates if java)
    home = next(filter(None, homes), None) or _fetched()
    os.environ["JAVA_HOME"] = str(home)
    return home


def _home_if_fitting(java: str) -> Path | None:
    said = subprocess.run(
        [java, "-XshowSettings:properties", "-version"], capture_output=True, text=True
    ).stderr
    found = dict(re.findall(r"^\s*(java\.home|java\.specification\.version) = (.+)$", said, re.M))
    fits = found.get("java.specification.version") in [str(release) for release in fitting()]
    return Path(found["java.home"]) if fits else None


def _fetched() -> Path:
    folder = cache.root() / "jdk"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (done := folder / "complete").exists():
            try:
                asyncio.run(_install(folder))
            except Exception as error:
                raise Unavailable(
                    f"PySpark {version('pyspark')} needs Java {' or '.join(map(str, fitting()))}. "
                    f"None is on the path, and fetching one failed: {error}. "
                    "Install one and set JAVA_HOME."
                ) from error
            done.touch()
    return folder / "env" / "lib" / "jvm"


async def _install(folder: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [f"openjdk={FETCHED}"],
        gateway=rattler.Gateway(cache_dir=folder / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, folder / "env", folder / "packages", show_progress=False)
