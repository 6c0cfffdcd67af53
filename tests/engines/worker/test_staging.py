import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from boostbench.engines.worker import transfer_timeout
from boostbench.engines.worker.staging import Staging, join
from tests.support import stalling_server


def test_a_folder_can_be_listed_while_it_fills_and_shows_only_whole_files(tmp_path):
    staging, content = Staging(str(tmp_path)), b"x" * 1_000
    with ThreadPoolExecutor(2) as pool:
        writes = [pool.submit(staging.put, f"meet/{n % 5}", content) for n in range(2_000)]
        while not writes[-1].done():
            assert all(staging.get(name) == content for name in staging.names("meet"))
    assert staging.names("meet") == [f"meet/{n}" for n in range(5)]


def test_a_folder_can_be_listed_while_it_is_made(tmp_path):
    staging = Staging(str(tmp_path))
    with ThreadPoolExecutor(1) as pool:
        for number in range(2_000):
            write = pool.submit(staging.put, f"{number}/0", b"")
            while not write.done():
                assert staging.names(str(number)) in ([], [f"{number}/0"])


def test_a_name_is_joined_before_a_uris_options():
    assert join("s3://b/p/?region=x", "n") == "s3://b/p/n?region=x"
    assert join("/odd?folder", "n") == "/odd?folder/n"


def test_stalled_transfers_end_at_the_limit_and_leave_no_process(monkeypatch):
    before = psutil.Process().children()
    with stalling_server.store(monkeypatch) as server, transfer_timeout.time_limit(1):
        staging, began = Staging(server.uri), time.monotonic()
        for transfer in (staging.names, staging.get):
            with pytest.raises(TimeoutError, match="timeout of 1 s"):
                transfer("predictions")
        staging.clear()
        assert time.monotonic() - began < 10
        assert psutil.Process().children() == before


def test_results_and_errors_come_back_from_a_limited_transfer(tmp_path):
    staging, file = Staging(str(tmp_path / "store")), tmp_path / "file"
    staging.local = False
    file.write_bytes(content := bytes(3_000_000))
    with transfer_timeout.time_limit(60):
        staging.upload(str(file), "pipeline/stage/_SUCCESS")
        [name] = staging.names("pipeline", recursive=True)
        assert (name, staging.get(name)) == ("pipeline/stage/_SUCCESS", content)
        with pytest.raises(FileNotFoundError):
            staging.get("none")
        staging.clear()
    assert not (tmp_path / "store").exists()
