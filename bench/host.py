"""The entry point of an engine process. Other versions of boostbench start it by this name."""

import contextlib
import json
import os
import queue
import shutil
import sys
import threading
from typing import Any

from boostbench.process import tree
from boostbench.process.server import PROTOCOL, EngineServer


def main() -> None:
    requests, replies = os.fdopen(int(sys.argv[1])), os.fdopen(int(sys.argv[2]), "w", buffering=1)
    for pipe in (requests, replies):
        os.set_inheritable(pipe.fileno(), False)
    server, inbox, scratch = EngineServer(), queue.SimpleQueue[str](), sys.argv[3]

    def listen() -> None:
        for line in requests:
            inbox.put(line)
        # However the harness ends, the system closes its end of the pipe.
        tree.resume(os.getsid(0))
        server.stop()
        tree.end(os.getsid(0))
        shutil.rmtree(scratch, ignore_errors=True)
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    reply: dict[str, Any] = {"result": PROTOCOL}
    while True:
        with contextlib.suppress(BrokenPipeError):
            replies.write(json.dumps(reply) + "\n")
        reply = server.handle(json.loads(inbox.get()), sys.stderr.write)


if __name__ == "__main__":
    main()
