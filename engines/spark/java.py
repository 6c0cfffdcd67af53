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
DOWNLOADED_VERSION = 17


def supported_versions() -> tuple[str, ...]:
    return ("11", "17") if version("pyspark").startswith("3.") else ("17", "21")


def ensure_jdk() -> Path:
    """Point JAVA_HOME at a JDK that fits, and return it."""
    named = os.environ.get("JAVA_HOME")
    candidates = [named and shutil.which("java", path=f"{named}/bin"), shutil.which("java")]
    homes = (_home_if_supported(java) for java in candidates if java)
    home = next(filter(None, homes), None) or _download()
    os.environ["JAVA_HOME"] = str(home)
    return home


def describe() -> str:
    named, home = os.environ.get("JAVA_HOME"), ensure_jdk()
    if named and Path(named).resolve() != home.resolve():
        return f"{home}, since JAVA_HOME ({named}) does not fit this Spark"
    return str(home)


def _home_if_supported(java: str) -> Path | None:
    output = subprocess.run(
        [java, "-XshowSettings:properties", "-version"], capture_output=True, text=True
    ).stderr
    found = dict(re.findall(r"^\s*(java\.home|java\.specification\.version) = (.+)$", output, re.M))
    fits = found.get("java.specification.version") in supported_versions()
    return Path(found["java.home"]) if fits else None


def _download() -> Path:
    folder = cache.root() / "jdk"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (done := folder / "complete").exists():
            try:
                asyncio.run(_install(folder))
            except Exception as error:
                raise Unavailable(
                    f"PySpark {version('pyspark')} needs Java {' or '.join(supported_versions())}. "
                    f"None is on the path, and fetching one failed: {error}. "
                    "Install one and set JAVA_HOME."
                ) from error
            done.touch()
    return folder / "env" / "lib" / "jvm"


async def _install(folder: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [f"openjdk={DOWNLOADED_VERSION}"],
        gateway=rattler.Gateway(cache_dir=folder / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, folder / "env", folder / "packages", show_progress=False)
