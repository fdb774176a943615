"""server.py PORT: answers each request with a little work."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


def render() -> bytes:
    return json.dumps([{"number": number, "square": str(number * number)} for number in range(500)]).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = render()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
