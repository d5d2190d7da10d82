"""A client for the soaks. It is leaner than http.client, which would take most of the time."""

import collections
import json
import random
import socket
import struct


def encode(*inputs, **members):
    return json.dumps({"inputs": inputs, **members}).encode()


class Client:
    def __init__(self, server, seed):
        self.server, self.choose, self.statuses = server, random.Random(seed), collections.Counter()
        self.connect()

    def connect(self):
        self.connection = self.server.connect()
        self.stream = self.connection.makefile("rb")

    def close(self):
        self.stream.close()
        self.connection.close()

    def exchange(self, request):
        self.connection.sendall(request)
        status = int(self.stream.readline().split()[1])
        headers = dict(line.strip().split(b": ") for line in iter(self.stream.readline, b"\r\n"))
        answer = json.loads(self.stream.read(int(headers[b"Content-Length"])))
        if headers.get(b"Connection") == b"close":
            self.close()
            self.connect()
        self.statuses[status] += 1
        assert status == 200 or list(answer) == ["error"], answer
        return status, answer

    def abandon(self, request):
        """Sends a part or all, and resets the connection."""
        with self.server.connect() as connection:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            connection.sendall(request[: self.choose.randrange(2 * len(request))])
