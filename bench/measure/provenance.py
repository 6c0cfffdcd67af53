"""The hardware and the git commit of a run."""

import os
import platform
from functools import partial
from pathlib import Path

import psutil

from boostbench.base.system import cores, output
from boostbench.reports.results import Git, Hardware


def hardware() -> Hardware:
    if psutil.LINUX:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        cpu = next((ln.split(":")[1].strip() for ln in lines if ln.startswith("model name")), None)
    else:
        cpu = output("sysctl", "-n", "machdep.cpu.brand_string")
    return Hardware(
        cpu=cpu or platform.machine(),
        cores=cores(),
        memory=psutil.virtual_memory().total,
        system=f"{platform.system()} {platform.machine()}",
    )


def git(folder: Path) -> Git | None:
    ask = partial(output, "git", "-C", folder)
    if not (commit := ask("rev-parse", "--verify", "HEAD")):
        return None
    # CI checks a commit out with no branch.
    named = os.environ.get("GITHUB_HEAD_REF") or os.environ.get("GITHUB_REF_NAME")
    return Git(
        commit=commit,
        branch=ask("branch", "--show-current") or named,
        dirty=bool(ask("status", "--porcelain", "--untracked-files=no")),
    )
