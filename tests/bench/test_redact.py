import json
from urllib.parse import quote

from hypothesis import given
from hypothesis import strategies as st

from boostbench.redact import Mask

secrets = st.text("abc/+=\\\"' é:@", min_size=1).map(lambda text: f"Qx{text}Zk7w")


@given(secrets)
def test_a_secret_is_hidden_however_it_is_quoted(secret):
    conf = {"spark.hadoop.fs.s3a.secret.key": secret, "spark.executor.memory": "4g"}
    mask = Mask(suite := {"engine": {"far": {"conf": conf}}})
    for text in (secret, quote(secret, ""), json.dumps(conf), repr(conf)):
        assert "Zk7w" not in mask(f"refused {text} again")
    assert list(mask.table(suite)["engine"]["far"]["conf"].values()) == ["***", "4g"]


@given(secrets)
def test_a_secret_in_a_uri_is_hidden_outside_it_too(secret):
    for uri in ("s3://me:{}@bucket/x", "sc://host/;token={}", "abfs://c/x?sig={}&se=1"):
        mask = Mask({"staging": (uri := uri.format(quote(secret, "")))})
        assert "Zk7w" not in mask(f"{uri} has {secret}")


def test_a_key_of_several_lines_is_hidden_line_by_line():
    mask = Mask({"options": {"private_key": "first line\nsecond line"}})
    assert mask("second line\n") == "***\n"
