"""What a run was measured with and on."""

import os
import platform
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from boostbench.base.system import cores, versions  # noqa: F401

if TYPE_CHECKING:
    from boostbench.reports.results import Git, Hardware


def hardware() -> "Hardware":
    from boostbench.reports.results import Hardware

    if psutil.LINUX:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        cpu = next((ln.split(":")[1].strip() for ln in lines if ln.startswith("model name")), None)
    else:
        cpu = _output("sysctl", "-n", "machdep.cpu.brand_string")
    return Hardware(
        cpu=cpu or platform.machine(),
        cores=cores(),
        memory=psutil.virtual_memory().total,
        system=f"{platform.system()} {platform.machine()}",
    )


def git(folder: Path) -> "Git | None":
    from boostbench.reports.results import Git

    def ask(*arguments: str) -> str | None:
        return _output("git", "-C", str(folder), *arguments)

    if not (commit := ask("rev-parse", "--verify", "HEAD")):
        return None
    # CI checks a commit out with no branch.
    named = os.environ.get("GITHUB_HEAD_REF") or os.environ.get("GITHUB_REF_NAME")
    return Git(
        commit=commit,
        branch=ask("branch", "--show-current") or named,
        dirty=bool(ask("status", "--porcelain", "--untracked-files=no")),
    )


def _output(*command: str) -> str | None:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
