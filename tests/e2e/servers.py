"""A web server and a mail server for the live tests. Usage: servers.py ADDRESS"""
import gzip
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Sink


class Pages(BaseHTTPRequestHandler):
    """/WORD/N is a page that says the word N times."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        _, word, times = self.path.split("/")
        body = f"<p>{word}</p>\n".encode() * int(times)
        self.send_response(200)
        if "gzip" in self.headers.get("Accept-Encoding", ""):
            body = gzip.compress(body)
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def server_bind(self):  # the usual one looks its own name up
        self.socket.bind(self.server_address)


if __name__ == "__main__":
    Controller(Sink(), hostname=sys.argv[1], port=2525, server_hostname="mx.test").start()
    server = Server((sys.argv[1], 8080), Pages)
    print("ready", flush=True)
    server.serve_forever()
