from pathlib import Path

import pytest

from boostbench.errors import InputError
from tests.datasets.tables import customers, every_row, load

LOGS = {
    "Delta": "_delta_log/00000000000000000000.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Iceberg": "metadata/00001-5f2c.metadata.json",
}
PATHS = ["lake/t", "lake", "lake/t/data", "lake/t/data/k=1/old.parquet", "lake/**/*.parquet"]


def write(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        customers().to_parquet(name)


@pytest.mark.parametrize("kind", LOGS)
def test_no_path_reads_the_files_of_a_lake_table(kind):
    write(f"lake/t/{LOGS[kind]}", "lake/t/data/k=1/old.parquet", "lake/export/a.parquet")
    Path("link.parquet").symlink_to("lake/t/data/k=1/old.parquet")
    for path in [*PATHS, "lake/*/data/*/*.parquet", "link.parquet"]:
        if (kind, path) == ("Delta", "lake/t"):
            continue
        with pytest.raises(InputError, match=f'{kind} table, "t"'):
            load(path)
    with pytest.raises(InputError, match=f"{kind} table"):
        load("lake/export", split={"file": "lake/t/data"})
    for path in ("lake/export", "lake/t/../export", "lake/e*/*.parquet"):
        assert len(every_row(load(path))) == 200


def test_a_folder_called_metadata_is_not_an_iceberg_table():
    write("project/data/a.parquet", "project/metadata/columns.json")
    assert len(every_row(load("project/data"))) == 200
