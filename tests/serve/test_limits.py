"""Limits, the queue and the drain. A batch that waits to fill holds requests in the queue without a race."""

import contextlib
import gzip
import json
import select
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from serving import Response, ServerTest, binary_tensor, dense, raw_request, symbol, tensor

NET = "net --output fc --shape 1x2"
HOLDING = NET + " --max-batch 16 --max-delay 600000"
UNHURRIED = " --drain-timeout 60"  # on a busy machine, any run may take long


def row_body(value):
    return json.dumps({"inputs": [tensor("data", [1, 2], [value, 1])]}).encode()


def row_answer(value):
    return dense([[value, 1]])


class Limits(ServerTest):
    def test_body_size(self):
        server = self.serve(NET + " --max-body 4K")
        self.assertEqual(server.post("net", row_body(1).ljust(4096)).data, row_answer(1))
        for body, headers in [
            (row_body(1).ljust(4097), {}),
            (bytes(8 << 20), {}),  # more than the sockets hold, so the client is still sending
            (iter([bytes(1000)] * 1000), {}),
            (gzip.compress(bytes(1 << 20)), {"Content-Encoding": "gzip"}),
        ]:
            self.assert_error(server.post("net", body, headers), 413, "4096 bytes")
        with server.connect() as connection:
            connection.sendall(raw_request("net", b"", Content_Length=10**12))
            self.assert_error(Response.read(connection), 413)
        self.assertEqual(server.metric("symgraph_requests_total", model="net", code=413), 5)

    def test_header_size(self):
        server = self.serve(NET)
        connection = self.connect(server)
        connection.sendall(raw_request("net", b"", Padding="x" * 33000))
        self.assertIn(b" 431 ", connection.recv(20))

    def test_large_cookies(self):
        server = self.serve(NET)
        for cookie in (
            "a=" + "x" * 17000,
            "a=" + "x" * 32000,
            "; ".join(f"n{i}={'x' * 90}" for i in range(300)),
        ):
            self.assertEqual(server.post("net", row_body(1), {"Cookie": cookie}).data, row_answer(1))

    def test_probes_are_answered_beyond_the_limit_on_connections(self):
        server = self.serve(NET + " --max-connections 3")
        for _ in range(150):
            self.connect(server)
        for path, key in [
            ("health/live", "live"),
            ("health/ready?a=b", "ready"),
            ("models/net/ready", "ready"),
        ]:
            response = server.get("/v2/" + path)
            self.assertEqual((response.status, response.json[key]), (200, True))
        self.assert_error(server.get("/v2/models/net"), 503, "3 connections")
        self.assert_error(Response.read(self.connect(server)), 503, "3 connections")

    def test_bodies_under_way(self):
        server = self.serve(NET + " --max-body 64K --max-buffered 100K")
        request = raw_request("net", row_body(1).ljust(60000))
        connection = self.connect(server)
        connection.sendall(request[:-1])
        server.wait_until(lambda: server.metric("symgraph_buffered_bytes") >= 59999)
        self.assert_error(server.post("net", row_body(2).ljust(60000)), 503, "buffered")
        self.assertEqual(server.post("net", row_body(3)).data, row_answer(3))
        connection.close()
        server.wait_until(lambda: server.metric("symgraph_buffered_bytes") == 0)
        self.assertEqual(server.post("net", row_body(2).ljust(60000)).data, row_answer(2))

    def test_connections(self):
        server = self.serve(NET + " --max-connections 3")
        held = [self.connect(server) for _ in range(3)]
        self.assert_error(server.post("net", row_body(1)), 503, "3 connections")
        for value, connection in enumerate(held):
            connection.sendall(raw_request("net", row_body(value)))
            self.assertEqual(Response.read(connection).data, row_answer(value))
            connection.close()
        server.wait_until(lambda: b"symgraph_connections 1\n" in server.get("/metrics").body)
        self.assertGreaterEqual(server.metric("symgraph_refused_connections_total"), 1)

    def test_silent_connections_are_closed_but_not_waiting_ones(self):
        server = self.serve(NET + " --idle-timeout 1 --max-batch 2 --max-delay 600000")
        request = raw_request("net", row_body(1))
        waiting = self.connect(server)
        waiting.sendall(request)
        silent = [self.connect(server) for _ in range(3)]
        for connection, length in zip(silent, (0, 10, len(request) - 1), strict=True):
            connection.sendall(request[:length])
        self.assertEqual([connection.recv(1) for connection in silent], [b""] * 3)
        self.assertEqual(server.post("net", row_body(2)).data, row_answer(2))
        self.assertEqual(Response.read(waiting).data, row_answer(1))

    def test_a_body_that_trickles_in_is_refused(self):
        server = self.serve(NET + " --idle-timeout 3")
        connection = self.connect(server)
        connection.sendall(raw_request("net", b" " * 2000)[:-1000])
        while not select.select([connection], [], [], 0.1)[0]:
            connection.sendall(b" ")
        self.assert_error(Response.read(connection), 408, "slower")
        self.assertEqual(server.metric("symgraph_requests_total", model="net", code="408"), 1)

    def test_headers_and_trailers_that_trickle_in_end_the_connection(self):
        server = self.serve(NET + " --idle-timeout 1")
        fresh, used, chunked = (self.connect(server) for _ in range(3))
        used.sendall(raw_request("net", row_body(1)))
        self.assertEqual(Response.read(used).data, row_answer(1))
        for connection in (fresh, used):
            connection.sendall(b"GET /v2 HTTP/1.1\r\nLong: ")
        chunked.sendall(raw_request("net", b"0\r\nLong: ", Content_Length=None, Transfer_Encoding="chunked"))
        trickling = {fresh, used, chunked}
        for _ in range(300):  # far fewer bytes than headers may have
            trickling -= set(select.select(trickling, [], [], 0.1 * bool(trickling))[0])
            for connection in trickling:
                with contextlib.suppress(ConnectionError):
                    connection.sendall(b"a")
        self.assertEqual(trickling, set())
        server.wait_until(lambda: server.metric("symgraph_connections") == 1)

    def test_a_slow_reader_is_cut_off(self):
        server = self.serve("outer.json --idle-timeout 1 --min-rate 1G")
        rows, connection = 4000, self.connect(server)
        body = {"inputs": [tensor("x", [rows, 1], [1] * rows)], "parameters": {"binary_data_output": True}}
        connection.sendall(raw_request("outer", json.dumps(body).encode()))
        received = 0
        with contextlib.suppress(ConnectionResetError):
            while piece := connection.recv(1 << 17):  # never idle, but it would take five seconds
                received += len(piece)
                time.sleep(0.01)
        self.assertTrue(0 < received < 4 * rows * rows, received)
        server.wait_until(lambda: server.metric("symgraph_buffered_bytes") == 0)

    def test_memory_of_a_run_and_of_a_response(self):
        server = self.serve("outer.json --max-memory 8M --max-body 1M --max-buffered 2M")
        for rows, columns, part in [(10**5, 1, "cap"), (4 * 10**5, 0, "cap"), (1000, 1, "response")]:
            size = 4 * rows * columns
            response = server.infer("outer", binary_tensor("x", [rows, columns], size), binary=bytes(size))
            self.assert_error(response, 400, part)
            self.assertEqual(server.infer("outer", tensor("x", [2, 1], [2, 3])).data, [4, 6, 6, 9])

    def test_memory_of_one_large_request_is_given_back(self):
        spread = symbol("x", ("dot", "y", [0, 0], {"transpose_b": True}), ("max", "z", [1], {}))
        self.write("spread.json", spread)
        server = self.serve("spread.json --sessions 1")
        if server.sanitized:
            self.skipTest("freed memory stays resident")
        self.assertEqual(server.infer("spread", tensor("x", [4000, 1], [2] * 4000)).data, [4])
        grown = server.metric("process_resident_memory_bytes")
        for _ in range(20):
            self.assertEqual(server.infer("spread", tensor("x", [1, 1], [3])).data, [9])
        self.assertLess(server.metric("process_resident_memory_bytes"), grown - 4 * 4000**2 / 2)

    def test_time_of_a_run(self):
        products = [("dot", f"y{i}", [i, i], {"transpose_b": True}) for i in range(8)]
        self.write("long.json", symbol("x", *products))
        server = self.serve("long.json --run-timeout 0.000001")
        self.assert_error(server.infer("long", tensor("x", [300, 1], [0] * 300)), 503, "deadline")

    def test_a_full_queue_refuses_and_spares_other_models(self):
        server = self.serve(HOLDING + " same.json --sessions 1 --max-queue 2" + UNHURRIED)
        held = [self.connect(server) for _ in range(3)]  # one more, for the idle session
        for value, connection in enumerate(held):
            connection.sendall(raw_request("net", row_body(value)))
        server.wait_until(lambda: server.metric("symgraph_queue_length", model="net") == 3)
        self.assert_error(server.post("net", row_body(9)), 503, "queue is full")
        self.assertEqual(server.infer("same", tensor("x", [1], [5])).data, [5])
        held.pop(1).close()
        server.stop()
        self.assertEqual(
            [Response.read(connection).data for connection in held], [row_answer(0), row_answer(2)]
        )


class LongRuns(ServerTest):
    """Attention over 400,000 positions is one step, of minutes."""

    def setUp(self):
        super().setUp()
        scores = [("batch_dot", "s", [0, 0], {"transpose_b": True}), ("softmax", "p", [1], {})]
        self.write("long.json", symbol("x", *scores, ("batch_dot", "y", [2, 0], {})))

    def start_long_runs(self, server, count):
        header = json.dumps({"inputs": [binary_tensor("x", [1, 400000, 1], 1600000)]}).encode()
        request = raw_request("long", header + bytes(1600000), Inference_Header_Content_Length=len(header))
        clients = [self.connect(server) for _ in range(count)]
        for client in clients:
            client.sendall(request)
        return clients

    def assert_still_serves(self, server):
        self.assertEqual(server.infer("long", tensor("x", [1, 1, 1], [5])).data, [5])

    def test_a_deadline_ends_a_step(self):
        server = self.serve("long.json --sessions 1 --run-timeout 0.5")
        self.assert_error(Response.read(*self.start_long_runs(server, 1)), 503, "deadline")
        self.assert_still_serves(server)

    def test_requests_whose_clients_have_gone_are_dropped(self):
        server = self.serve("long.json --sessions 1 --run-timeout 0")
        clients = self.start_long_runs(server, 6)
        server.wait_until(lambda: server.metric("symgraph_queue_length", model="long") == 5)
        for client in clients:
            client.close()
        self.assert_still_serves(server)
        self.assertEqual(server.metric("symgraph_dropped_requests_total", model="long"), 6)

    def test_a_client_that_has_only_finished_sending_is_answered(self):
        server = self.serve(NET + " --max-batch 2 --max-delay 200")
        client = self.connect(server)
        client.sendall(raw_request("net", row_body(1)))
        client.shutdown(socket.SHUT_WR)
        self.assertEqual(Response.read(client).data, row_answer(1))

    def test_sigterm_ends_a_step_and_its_queue(self):
        server = self.serve("long.json --sessions 1 --run-timeout 0")
        clients = self.start_long_runs(server, 4)
        server.wait_until(lambda: server.metric("symgraph_queue_length", model="long") == 3)
        server.stop()
        for client in clients:
            self.assert_error(Response.read(client), 503, "stopping")


class Drain(ServerTest):
    def test_queued_arriving_and_idle_connections(self):
        server = self.serve(HOLDING + UNHURRIED)
        queued, arriving, probing, idle = (self.connect(server) for _ in range(4))
        queued.sendall(raw_request("net", row_body(1)))
        request = raw_request("net", row_body(2))
        arriving.sendall(request[:-5])
        server.wait_until(lambda: server.metric("symgraph_queue_length", model="net") == 1)
        server.process.send_signal(signal.SIGTERM)
        server.wait_until(lambda: "draining" in server.log)
        probing.sendall(b"GET /v2/health/ready HTTP/1.1\r\nHost: test\r\n\r\n")
        probe = Response.read(probing)
        self.assertEqual((probe.status, probe.json), (503, {"ready": False}))
        self.assertRaises(ConnectionRefusedError, server.connect)
        self.assertEqual(Response.read(queued).data, row_answer(1))
        server.process.send_signal(signal.SIGTERM)
        with self.assertRaises(
            subprocess.TimeoutExpired, msg="it must outlast the grace for idle connections"
        ):
            server.process.wait(1.5)
        arriving.sendall(request[-5:])
        response = Response.read(arriving)
        self.assertEqual((response.data, response.headers["Connection"]), (row_answer(2), "close"))
        self.assertEqual(idle.recv(1), b"")

    def test_under_load_every_request_is_answered(self):
        server = self.serve(NET + UNHURRIED)
        clients = 8
        under_way = threading.Barrier(clients + 1)

        def send_until_closed(connection):
            for value in range(100000):
                connection.sendall(raw_request("net", row_body(value)))
                if value == 20:
                    under_way.wait(60)
                response = Response.read(connection)
                self.assertEqual(response.data, row_answer(value))
                if response.headers["Connection"] == "close":
                    return True
            return False

        with ThreadPoolExecutor(clients) as threads:
            ends = threads.map(send_until_closed, [self.connect(server) for _ in range(clients)])
            under_way.wait(60)
            server.stop()
            self.assertEqual(list(ends), [True] * clients)
