"""relay.py LISTEN TARGET...: hands TCP connections to the targets in turn, as a balancer does."""

import asyncio
import contextlib
import itertools
import sys

listen, *targets = (address.split(":") for address in sys.argv[1:])
turns = itertools.cycle(targets)


async def pour(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while chunk := await reader.read(2**20):
            writer.write(chunk)
            await writer.drain()


async def connect(reader, writer):
    far_reader, far_writer = await asyncio.open_connection(*next(turns))
    await asyncio.gather(pour(reader, far_writer), pour(far_reader, writer))


async def serve():
    await (await asyncio.start_server(connect, *listen)).serve_forever()


asyncio.run(serve())
