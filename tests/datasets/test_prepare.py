import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from boostbench.base import cache
from boostbench.cli import app
from boostbench.datasets.pipeline import local
from boostbench.datasets.prepare import prepare
from boostbench.datasets.spec import DataSpec
from boostbench.datasets.storage import files
from boostbench.errors import InputError
from tests.datasets.tables import customers, every_row, load, load_text

CSV = customers().to_csv(index=False)


def test_the_same_content_is_prepared_once_wherever_it_is(monkeypatch):
    class Workload(DataSpec):
        rounds: int = 1

    first = load_text(CSV)
    monkeypatch.setattr(local, "build", None)
    Path("copy").mkdir()
    path = shutil.copy("table.csv", "copy")
    assert prepare(Workload(data=path, target="churned", rounds=9)) == first


def test_a_change_that_keeps_size_and_time_is_noticed(monkeypatch):
    monkeypatch.setattr(files, "MTIME_RESOLUTION_SECONDS", 0)
    first = load_text(CSV)
    stat = Path("table.csv").stat()
    Path("table.csv").write_text(CSV.replace(",1,", ",2,", 1))
    os.utime("table.csv", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert load("table.csv").fingerprint != first.fingerprint


def test_a_file_that_changes_while_it_is_read_is_not_kept(monkeypatch):
    real = local.build

    def interrupted(*arguments):
        Path("table.csv").write_text(CSV.replace("Köln", "Bonn"))
        return real(*arguments)

    monkeypatch.setattr(local, "build", interrupted)
    with pytest.raises(InputError, match="changed while it was read"):
        load_text(CSV)
    assert not cache.entries("prepared")


def test_a_damaged_entry_is_built_again_and_a_moved_cache_works(tmp_path, monkeypatch):
    Path(load_text(CSV).parts["test"].files[0]).write_bytes(b"")
    assert len(every_row(load("table.csv"))) == 200
    monkeypatch.setenv("BOOSTBENCH_CACHE", str(cache.root().rename(tmp_path / "moved")))
    monkeypatch.setattr(local, "build", None)
    assert len(every_row(load("table.csv"))) == 200


@pytest.mark.parametrize("share", [0.5, 0.999])
def test_truncated_parquet_is_refused(share):
    whole = customers().to_parquet()
    with pytest.raises(InputError, match=r"cannot read a\.parquet.*truncated"):
        load_text(whole[: int(len(whole) * share)], name="a.parquet")
    assert load_text(whole, name="a.parquet").parts["test"].rows == 40


@pytest.mark.parametrize("keys", [{}, {"group_by": ["city"]}])
def test_a_full_disk_is_explained_and_leaves_the_cache_usable(keys):
    Path("table.csv").write_text(CSV)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, before[1]))
    try:
        with pytest.raises(InputError, match="the disk is full"):
            load("table.csv", **keys)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not cache.entries("prepared")
    assert len(every_row(load("table.csv", **keys))) == 200


def test_two_runs_at_once_share_one_entry():
    code = (
        "from boostbench.datasets.prepare import DataSpec, prepare;"
        "print(prepare(DataSpec(data='synthetic', target='label')).model_dump_json())"
    )
    runs = [subprocess.Popen([sys.executable, "-Pc", code], stdout=subprocess.PIPE) for _ in "ab"]
    first, second = (run.communicate()[0] for run in runs)
    assert [run.returncode for run in runs] == [0, 0]
    assert first == second
    assert len(cache.entries("prepared")) == 1


def test_the_command_shows_and_clears_only_what_is_ours():
    load(customers())
    (cache.root() / "thesis.txt").write_text("mine")
    (cache.root() / "jdk" / "bin").mkdir(parents=True)
    assert "kB  prepared data" in CliRunner().invoke(app, ["cache"]).output
    assert CliRunner().invoke(app, ["cache", "prepared", "--clear"]).exit_code == 0
    assert [bool(cache.entries(kind)) for kind in ("prepared", "tables")] == [False, True]
    assert CliRunner().invoke(app, ["cache", "--clear"]).exit_code == 0
    assert not any(map(cache.entries, cache.CACHE_KINDS))
    assert (cache.root() / "thesis.txt").exists()


def test_clearing_spares_an_entry_that_is_being_built():
    def clear(folder):
        assert not cache.remove(folder)

    assert cache.entry("prepared", "key", clear).exists()
