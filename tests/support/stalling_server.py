"""An S3 endpoint on loopback that never finishes an answer."""

import contextlib
import socketserver
import threading


class Trickle(socketserver.BaseRequestHandler):
    """Sends just enough that the client's own check for a slow link does not end the request."""

    def handle(self):
        self.server.asked.set()
        with contextlib.suppress(OSError):
            self.request.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while not self.server.done.wait(0.1):
                self.request.sendall(b"x")


@contextlib.contextmanager
def store(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "made-up-id")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up-key")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Trickle) as server:
        server.asked, server.done = threading.Event(), threading.Event()
        endpoint = f"endpoint_override=127.0.0.1:{server.server_address[1]}"
        server.uri = f"s3://made-up-id:made-up-key@bucket/p?{endpoint}&scheme=http&region=us-east-1"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.done.set()
            server.shutdown()
