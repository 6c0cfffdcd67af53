"""What the text formats share: the encoding, and reading by whole lines."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from boostbench.datasets.spec import DataSpec
from boostbench.datasets.storage.files import File
from boostbench.errors import InputError

CHUNK_BYTES = 4 << 20


@contextmanager
def open_text(file: File, spec: DataSpec) -> Iterator[pa.NativeFile]:
    """Open the file as a stream of UTF-8."""
    with file.open() as stream:
        marked = stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    encoding = spec.encoding or ("UTF-16" if marked else "UTF-8")
    with file.open() as stream:
        try:
            yield pa.transcoding_input_stream(stream, encoding, "utf-8")
        except (UnicodeError, pa.ArrowInvalid) as error:
            if isinstance(error, pa.ArrowInvalid) and "invalid UTF8" not in str(error):
                raise
            raise InputError(
                f"{file.name} is not {encoding} text. Save it as UTF-8, "
                'or name its encoding in a suite: encoding = "cp1252".'
            ) from None


def whole_lines(stream: pa.NativeFile) -> Iterator[bytes]:
    """Yield the bytes in large chunks that end where lines do."""
    rest = b""
    while chunk := stream.read(CHUNK_BYTES):
        if end := chunk.rfind(b"\n") + 1:
            yield b"".join([rest, memoryview(chunk)[:end]])
            rest = chunk[end:]
        else:
            rest += chunk
    if rest:
        yield rest
