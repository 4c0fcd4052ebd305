"""A stand-in for a Schema Registry on loopback: the parts of its REST API that serdes use."""

import base64
import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class StandInRegistry:
    """Set `outage` to an HTTP status, or to "hang up", to make every request fail."""

    def __init__(self, login: str | None = None):
        self.outage: int | str | None = None
        self.refused = 0
        self._login = login and f"Basic {base64.b64encode(login.encode()).decode()}"
        self._schemas: list[dict] = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def register(self, subject: str, body: dict) -> dict:
        versions = [known for known in self._schemas if known["subject"] == subject]
        for known in versions:
            if known["schema"] == body["schema"]:
                return known
        number = len(self._schemas) + 1
        entry = {**body, "subject": subject, "version": len(versions) + 1, "id": number}
        entry["guid"] = str(uuid.UUID(int=number))
        if entry.get("schemaType") == "AVRO":  # the registry leaves the default type unsaid
            del entry["schemaType"]
        self._schemas.append(entry)
        return entry

    def answer(self, path: str, body: dict | None, authorization: str | None) -> tuple[int, dict]:
        if self._login and authorization != self._login:
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if body is not None and (found := re.fullmatch(r"/subjects/(.+)/versions", path)):
            return 200, self.register(found[1], body)
        for entry in self._schemas:
            if path == f"/subjects/{entry['subject']}/versions/{entry['version']}":
                return 200, entry
            if path in (f"/schemas/ids/{entry['id']}", f"/schemas/guids/{entry['guid']}"):
                shown = ("schema", "schemaType", "references")
                return 200, {name: entry[name] for name in shown if name in entry}
        if path.startswith("/schemas/"):
            return 404, {"error_code": 40403, "message": "Schema not found"}
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._reply(None)

    def do_POST(self):
        self._reply(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def _reply(self, body):
        registry = self.server.registry
        outage = registry.outage
        registry.refused += outage is not None
        if outage == "hang up":
            return
        if outage:
            status, reply = outage, {"error_code": outage, "message": "Unavailable"}
        else:
            path = unquote(urlsplit(self.path).path)
            status, reply = registry.answer(path, body, self.headers["Authorization"])
        payload = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass
