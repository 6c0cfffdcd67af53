"""What the text formats share: the encoding, reading by whole lines, and spelling numbers."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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


def number_text(numbers: pa.Array | pa.ChunkedArray, decimal: str) -> pa.Array:
    """Spell floats that go among text, so that they are read back as they are."""
    text = numbers.cast(pa.string())
    # Arrow gives a long whole number an exponent, but it may be a code.
    values = numbers.to_numpy(zero_copy_only=False)
    if (long := (abs(values) >= 1e9) & (abs(values) < 2**63) & (np.floor(values) == values)).any():
        whole = pc.if_else(long, numbers, None).cast(pa.int64())
        text = pc.coalesce(whole.cast(pa.string()), text)
    if decimal != ".":
        return pc.replace_substring(text, ".", decimal)
    # Beside text with decimal commas, 1.125 would be read as thousands.
    three = pc.equal(pc.binary_slice(text.cast(pa.binary()), -4, -3), b".")
    return pc.binary_join_element_wise(text, pc.if_else(three, "0", ""), "")
