"""The real Gemini and Ollama clients, each talking to a mock of its service on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_ollama import ChatOllama


@contextmanager
def _mock(replies):
    """Answer each request with the next reply. Yield the address, and the requests so far."""
    waiting, requests = iter(replies), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(next(waiting)).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


@contextmanager
def gemini(*turns):
    """Each turn is what the model says: text, or a tool's name and its arguments."""

    def reply(turn):
        if isinstance(turn, str):
            part = {"text": turn}
        else:
            part = {"functionCall": {"name": turn[0], "args": turn[1]}}
        content = {"role": "model", "parts": [part]}
        return {"candidates": [{"content": content, "finishReason": "STOP"}]}

    with _mock(map(reply, turns)) as (address, requests):
        # With a key and without Vertex AI, the client looks up no credentials.
        options = {"base_url": address, "api_key": "unused", "vertexai": False}
        yield ChatGoogleGenerativeAI(model="gemini-2.5-flash", **options), requests


@contextmanager
def ollama(*turns):
    """It takes the same turns as `gemini`."""

    def reply(turn):
        if isinstance(turn, str):
            said = {"content": turn}
        else:
            said = {"tool_calls": [{"function": {"name": turn[0], "arguments": turn[1]}}]}
        message = {"role": "assistant", "content": ""} | said
        return {"model": "mock", "message": message, "done": True, "done_reason": "stop"}

    with _mock(map(reply, turns)) as (address, requests):
        yield ChatOllama(model="mock", base_url=address), requests
