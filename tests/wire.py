"""A bare JSON-RPC client, for messages that no well-behaved client would send and for benchmarks."""

import json
import queue
import subprocess
import threading

# The capability of a client that takes code actions with edits, and not just commands.
LITERALS = {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["quickfix", "source"]}}}


class Wire:
    def __init__(self, command, folder=None):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command, cwd=folder, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
        self._inbox = queue.Queue()
        # The methods of the requests that the server has made.
        self.asked = []
        self.answers = {}
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._reader.join()
        self.process.stdout.close()
        self.process.stdin.close()

    def send_bytes(self, body):
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def send(self, **fields):
        self.send_bytes(json.dumps({"jsonrpc": "2.0", **fields}).encode())

    def request(self, method, **fields):
        self.send(id=method, method=method, **fields)
        return self.wait(lambda message: message.get("id") == method)

    def wait(self, matches):
        """The next message that matches, of those that are no request."""
        while True:
            message = self.receive()
            if not ("id" in message and "method" in message) and matches(message):
                return message

    def receive(self):
        """The next message. A request gets its entry in `answers`, or else an empty answer."""
        message = self._inbox.get(timeout=60)
        if "id" in message and "method" in message:
            self.asked.append(message["method"])
            self.send(id=message["id"], result=self.answers.get(message["method"]))
        return message

    def _read(self):
        headers = {}
        for line in self.process.stdout:
            if line.strip():
                name, value = line.decode().split(": ")
                headers[name] = value
            else:
                self._inbox.put(json.loads(self.process.stdout.read(int(headers["Content-Length"]))))
