import gzip
import hashlib
import io
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np
import pytest

from boostbench import training_job
from boostbench.base import cache
from boostbench.base.redact import redacted
from boostbench.datasets.builtin.public import DOWNLOADS
from boostbench.datasets.encoding import Encoding
from boostbench.errors import InputError
from tests.datasets.formats.test_delta import write_with_deletion_vector
from tests.datasets.storage.test_lake_tables import LOGS, PATHS
from tests.datasets.tables import customers, levels, load, part

CSV = customers().to_csv(index=False).encode()
SECRET = "hunter2secret"


def unchunked(stream):
    body = b""
    while size := int(stream.readline(), 16):
        body += stream.read(size)
        stream.readline()
    stream.readline()
    return body


class Files(BaseHTTPRequestHandler):
    """A web server that is also as much of S3 as these tests need: ranges, listings, uploads."""

    def do_GET(self):
        url = urlsplit(self.path)
        self.server.requests.append(url.path)
        body = self.server.files.get(unquote(url.path))
        if "list-type" in url.query:
            prefix = parse_qs(url.query).get("prefix", [""])[0]
            body = self.listing(url.path.strip("/"), prefix, "delimiter" not in url.query)
        status, length = (404, 0) if body is None else (200, len(body))
        if body and (span := self.headers["Range"]):
            first, last = map(int, span.removeprefix("bytes=").split("-"))
            status, body = 206, body[first : last + 1]
            length = len(body)
        self.send_response(status)
        self.send_header("Content-Length", str(length + 100 * ("broken" in url.path)))
        self.send_header("ETag", hashlib.sha256(self.server.files.get(url.path, b"")).hexdigest())
        self.send_header("Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT")
        self.end_headers()
        if self.command == "GET" and body:
            self.wfile.write(body)

    do_HEAD = do_GET

    def do_PUT(self):
        # HTTP's chunks hold a stream in S3's own chunks.
        body = unchunked(io.BytesIO(unchunked(self.rfile)))
        self.server.files[unquote(urlsplit(self.path).path)] = body
        self.reply(b"")

    def do_POST(self):
        """Start or finish an upload, which has one part."""
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        tag = f"{'Complete' if 'uploadId' in self.path else 'Initiate'}MultipartUploadResult"
        self.reply(f"<{tag}><UploadId>1</UploadId></{tag}>".encode())

    def reply(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", "1")
        self.end_headers()
        self.wfile.write(body)

    def listing(self, bucket, prefix, recursive):
        sizes = {p.removeprefix(f"/{bucket}/"): len(b) for p, b in self.server.files.items()}
        keys = [key for key in sizes if key.startswith(prefix)]
        below = {
            key: key.removeprefix(prefix).partition("\0" if recursive else "/") for key in keys
        }
        files = [key for key, (_, slash, _) in below.items() if not slash]
        folders = {f"{prefix}{name}/" for name, slash, _ in below.values() if slash}
        items = "".join(
            f"<Contents><Key>{k}</Key><Size>{sizes[k]}</Size></Contents>" for k in files
        )
        items += "".join(f"<CommonPrefixes><Prefix>{f}</Prefix></CommonPrefixes>" for f in folders)
        return (
            f"<ListBucketResult><KeyCount>{len(keys)}</KeyCount>{items}</ListBucketResult>".encode()
        )

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        server.files, server.requests = {"/a.csv": CSV}, []
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def assert_secret_is_kept(folder, *shown):
    assert SECRET not in repr(shown)
    for path in folder.rglob("*"):
        assert SECRET not in str(path)
        assert path.is_dir() or SECRET.encode() not in path.read_bytes()


def test_a_download_with_a_checksum_is_fetched_once(server):
    keys = {"data": f"http://{server.host}/a.csv", "sha256": hashlib.sha256(CSV).hexdigest()}
    assert load(**keys).fingerprint == load(**keys).fingerprint == load(customers()).fingerprint
    assert len(server.requests) == 1


def test_a_changed_download_is_noticed(server, tmp_path):
    url = f"http://me:{SECRET}@{server.host}/a.csv?token={SECRET}"
    first = load(url)
    server.files["/a.csv"] = customers(100).to_csv(index=False).encode()
    assert (first.parts["test"].rows, load(url).parts["test"].rows) == (40, 20)
    assert_secret_is_kept(tmp_path, first)


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("a.csv", {"sha256": "0" * 64}, f"has the SHA-256 {hashlib.sha256(CSV).hexdigest()}"),
        ("gone.csv", {}, "404"),
        ("broken.csv", {}, "connection broke"),
    ],
)
def test_a_failed_download_is_explained_and_not_kept(server, tmp_path, name, keys, message):
    server.files["/broken.csv"] = CSV
    with pytest.raises(InputError, match=message) as caught:
        load(f"http://me:{SECRET}@{server.host}/{name}?token={SECRET}", **keys)
    assert not cache.entries("downloads")
    assert_secret_is_kept(tmp_path, caught.value)
    assert load(f"http://{server.host}/a.csv").task == "binary"


def test_an_object_store_is_read_and_its_credentials_are_kept(server, tmp_path):
    def uri(path):
        options = f"scheme=http&region=us-east-1&endpoint_override={server.host}"
        return f"s3://key:{SECRET}@bucket/{path}?{options}"

    frame = customers()
    server.files = {f"/bucket/t/{n}.parquet": frame[n : n + 100].to_parquet() for n in (0, 100)}
    server.files |= {"/bucket/a.csv.gz": gzip.compress(CSV), "/bucket/bad.parquet": b"PAR1 no"}
    for path in ("t", "t/*.parquet", "a.csv.gz"):
        data = load(uri(path))
        assert data.fingerprint == load(frame).fingerprint
    for location in (uri("none.csv"), uri("bad.parquet"), uri("t").replace("s3:", "s4:")):
        with pytest.raises(InputError) as caught:
            load(location)
        assert_secret_is_kept(tmp_path, caught.value, data)


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("s3://key:a/b#c?d@bucket/x.csv?token=1", "s3://bucket/x.csv"),
        ("https://token@host/x.csv", "https://host/x.csv"),
        ("https://host:8080/x@2.csv?mail=a@b&sig=1", "https://host:8080/x@2.csv"),
        ("/data/what?.csv", "/data/what?.csv"),
    ],
)
def test_an_address_is_shown_without_credentials(address, shown):
    assert redacted(address) == shown


def test_higgs_has_no_header_and_tests_on_its_last_rows(server, monkeypatch):
    numbers = np.random.default_rng(0).random((50, 29))
    numbers[:, 0] = numbers[:, 0].round()
    text = "".join(",".join(f"{n:.18e}" for n in row) + "\n" for row in numbers)
    server.files["/HIGGS.csv.gz"] = gzip.compress(text.encode())
    monkeypatch.setitem(DOWNLOADS["higgs"], "data", f"http://{server.host}/HIGGS.csv.gz")
    monkeypatch.setitem(DOWNLOADS["higgs"]["split"], "last", 5)
    data = load("higgs", "label")
    assert (data.classes, len(data.features)) == (["0", "1"], 28)
    assert list(part(data, "test").row) == [45, 46, 47, 48, 49]
    assert load("higgs", "label", split={"test": 0.4}).parts["test"].rows == 20
    assert len(server.requests) == 1


def test_airline_tests_on_its_own_file(server, monkeypatch):
    text = (
        "Month,DayofMonth,DayOfWeek,DepTime,UniqueCarrier,Origin,Dest,Distance,dep_delayed_15min\n"
    )
    rows = '"c-7","c-4","c-1",900,"AA","JFK","LAX",2475,"N"\n'
    rows += '"c-8","c-5","c-2",1730,"UA","ORD","DEN",888,"Y"\n'
    server.files = {"/train.csv": (text + rows * 5).encode(), "/test.csv": (text + rows).encode()}
    monkeypatch.setitem(DOWNLOADS["airline"], "data", f"http://{server.host}/train.csv")
    monkeypatch.setitem(DOWNLOADS["airline"]["split"], "file", f"http://{server.host}/test.csv")
    data = load("airline", "dep_delayed_15min")
    assert (data.classes, data.parts["train"].rows, data.parts["test"].rows) == (["N", "Y"], 10, 2)
    assert list(levels(data).values()) == [2, 2, 2, None, 2, 2, 2, None]


@pytest.mark.parametrize("kind", LOGS)
def test_a_lake_table_in_an_object_store_is_refused(server, kind):
    server.files = {f"/bucket/lake/t/{LOGS[kind]}": b"{}"}
    server.files["/bucket/lake/t/data/k=1/old.parquet"] = customers().to_parquet()
    options = f"scheme=http&region=us-east-1&endpoint_override={server.host}"
    for path in PATHS[kind == "Delta" :]:
        with pytest.raises(InputError, match=f"{kind} table") as caught:
            load(f"s3://key:{SECRET}@bucket/{path}?{options}")
        assert SECRET not in str(caught.value)


def test_a_delta_table_is_read_from_an_object_store(server):
    write_with_deletion_vector("t", customers(), [5])
    files = filter(Path.is_file, Path("t").rglob("*"))
    server.files = {f"/bucket/{file}": file.read_bytes() for file in files}
    options = f"scheme=http&region=us-east-1&endpoint_override={server.host}"
    data = load(f"s3://key:{SECRET}@bucket/t?{options}")
    assert data.fingerprint == load(customers().drop(index=5)).fingerprint


def test_a_training_jobs_encoding_is_kept_in_an_object_store(server):
    server.files = {}
    options = f"scheme=http&region=us-east-1&endpoint_override={server.host}"
    staging = f"s3://key:{SECRET}@bucket/staging?{options}"
    job = training_job(customers(), target="churned", library="xgboost", workers=1, staging=staging)
    shutil.rmtree(cache.root())
    assert job.data.encoding.startswith(job.staging.partition("?")[0])
    assert Encoding.load(job.data.encoding).features(customers()).shape == (200, 5)
