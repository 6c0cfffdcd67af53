from concurrent.futures import ThreadPoolExecutor

from boostbench.engines.staging import Staging, join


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
