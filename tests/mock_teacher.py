"""An OpenAI-compatible server on loopback that labels the toy texts, or misbehaves on demand."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import toy


def right_answer(text):
    return " | ".join(
        " > ".join(path) for path, cues in toy.LEAF_CUES.items() if set(cues) & set(text.split())
    )


class MockTeacher(ThreadingHTTPServer):
    """`behave(number, text)` gives a reply, or a status with a body and headers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.lock = threading.Lock()
        self.behave = lambda number, text: right_answer(text)

    @property
    def texts(self):
        return [request["messages"][-1]["content"] for request in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            self.server.requests.append(request | {"key": self.headers["Authorization"]})
            number = len(self.server.requests)
        answer = (404, "{}", {})
        if self.path == "/v1/chat/completions":
            answer = self.server.behave(number, request["messages"][-1]["content"])
        if not isinstance(answer, tuple):
            answer = 200, json.dumps({"choices": [{"message": {"content": answer}}]}), {}
        status, body, headers = answer
        # The client may have given up.
        with suppress(OSError):
            self.send_response(status)
            usual = {"Content-Type": "application/json", "Retry-After-Ms": "1"}
            for name, value in (usual | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@contextmanager
def running():
    with MockTeacher() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
