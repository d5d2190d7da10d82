"""100,000 good and bad requests: every answer is right, the only 5xx is 503, and memory stays flat."""

import collections
import gzip
import unittest
from concurrent.futures import ThreadPoolExecutor

from lean_client import Client, encode
from serving import JSON_SIZE, ServerTest, binary_tensor, dense, pack, raw_request, tensor

CLIENTS, ROUNDS, REQUESTS = 20, 10, 100000
# After the first rounds, which fill the caches. One leaked block of 32 bytes a request would pass it.
WARM_ROUNDS, MOST_GROWTH = 3, 2 << 20
OPTIONS = "--max-queue 4 --max-body 128K --max-memory 16M --strict-indices --sessions 2"
BATCHED = "--max-batch 8 --max-delay 0.5"
SERVED = (
    f"net --output fc many=net --output fc --shape 1x2 {BATCHED} rows.json --shape 1 {BATCHED} "
    "same.json --dtype int64 words.json outer.json"
)


def good_request(choose):
    """The bytes, and the data of the answer."""
    kind = choose.randrange(10)
    if kind == 0:
        values = [choose.randrange(-(2**63), 2**63) for _ in range(choose.randrange(6))]
        return raw_request("same", encode(tensor("x", [len(values)], values, "INT64"))), values
    if kind == 1:
        texts = [chr(choose.randrange(0x800)) * choose.randrange(9) for _ in range(choose.randrange(4))]
        return raw_request("words", encode(tensor("x", [len(texts)], texts, "BYTES"))), texts
    if kind == 2:
        index = choose.randrange(10)
        return raw_request("rows", encode(tensor("i", [1], [index]))), [2 * index, 2 * index + 1]
    model = choose.choice(["net", "many"])
    rows = [
        [choose.randrange(9999), choose.randrange(9999)] for _ in range(choose.choice([1, 1, 1, 2, 3, 9]))
    ]
    body, headers = encode(tensor("data", [len(rows), 2], rows)), {}
    if kind in (3, 4):
        body = encode(binary_tensor("data", [len(rows), 2], 8 * len(rows)))
        body, headers = body + pack("FP32", [x for row in rows for x in row]), {JSON_SIZE: len(body)}
    if kind in (4, 5):
        body, headers = gzip.compress(body, 1), {**headers, "Content_Encoding": "gzip"}
    return raw_request(model, body, **headers), dense(rows)


def bad_request(choose):
    """The bytes, and the statuses that may answer them."""
    body = encode(tensor("data", [2, 2], [1, 2, 3, 4]), id="x")
    at, width = choose.randrange(len(body)), choose.randrange(3, 3000)
    kind = choose.randrange(10)
    if kind == 0:
        return raw_request(f"model{choose.random()}", body), {404}
    if kind == 1:  # may still be valid
        return raw_request("many", body[:at] + bytes([choose.randrange(256)]) + body[at + 1 :]), {200, 400}
    if kind == 2 and at < 5:
        return raw_request("net", b"", Content_Length=1 << 30), {413}
    requests = {
        3: lambda: raw_request("rows", encode(tensor("i", [1], [10 + at]))),
        4: lambda: raw_request("net", encode(tensor("data", [0, width], []))),
        5: lambda: raw_request("outer", encode(tensor("x", [width * 1000, 0], []))),
        6: lambda: raw_request("net", gzip.compress(body, 1)[: at // 2], Content_Encoding="gzip"),
        7: lambda: raw_request("words", encode(tensor("x", [3], ["a", "b", at], "BYTES"))),
        8: lambda: raw_request("net", body + choose.randbytes(1 + at), **{JSON_SIZE: len(body)}),
    }
    return requests.get(kind, lambda: raw_request("net", body[:at]))(), {400}


class MixedClient(Client):
    def send(self, count):
        for _ in range(count):
            if self.choose.random() < 0.01:
                self.abandon(good_request(self.choose)[0])
            good = self.choose.random() < 0.7
            request, wanted = (good_request if good else bad_request)(self.choose)
            status, answer = self.exchange(request)
            if status == 503:
                assert "queue is full" in answer["error"], answer
            elif good:
                assert status == 200 and answer["outputs"][0]["data"] == wanted, (request, answer)
            else:
                assert status in wanted, (request, status, answer)


class Soak(ServerTest):
    def test_mixed_requests(self):
        server = self.serve(f"{SERVED} {OPTIONS}")
        clients = [MixedClient(server, seed) for seed in range(CLIENTS)]
        memory = []
        with ThreadPoolExecutor(CLIENTS) as threads:
            for _ in range(ROUNDS):
                list(threads.map(lambda client: client.send(REQUESTS // ROUNDS // CLIENTS), clients))
                memory.append(server.metric("process_resident_memory_bytes"))
        for client in clients:
            client.close()
        statuses = sum((client.statuses for client in clients), collections.Counter())
        print("statuses:", dict(statuses), "\nresident MiB:", [round(size / 2**20, 1) for size in memory])
        self.assertEqual(sum(statuses.values()), REQUESTS)
        self.assertGreater(statuses[200], REQUESTS // 2)
        self.assertGreater(server.metric("symgraph_batches_total", model="many"), 0)
        server.wait_until(lambda: server.metric("symgraph_connections") == 1)
        server.wait_until(lambda: server.metric("symgraph_buffered_bytes") == 0)
        if not server.sanitized:
            self.assertGreater(server.metric("symgraph_direct_runs_total", model="net"), 0)
            self.assertLess(max(memory) - memory[WARM_ROUNDS - 1], MOST_GROWTH)


if __name__ == "__main__":
    unittest.main()
