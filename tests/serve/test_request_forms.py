"""Requests as proxies and small clients send them."""

import json
import struct

from serving import JSON_SIZE, ServerTest, dense, pack, tensor, tf_node


class Forms(ServerTest):
    def raw(self, server, model, body):
        return server.post(model, body, {JSON_SIZE: 0})

    def test_a_whole_url_as_the_target(self):
        server = self.serve("net --output fc")
        body = json.dumps({"inputs": [tensor("data", [1, 2], [1, 2])]})
        for start in (f"http://127.0.0.1:{server.port}", "HTTPS://localhost"):
            self.assertEqual(
                server.call("POST", start + "/v2/models/net/infer?a=b", body).data, dense([[1, 2]])
            )
            self.assertEqual(server.get(start + "/v2/health/live").json, {"live": True})
            self.assert_error(server.get(start), 404)

    def test_a_body_without_json(self):
        server = self.serve(
            "net --output fc --shape 1x2 same.json --shape ?x?x2 pair.json free=same.json --shape ?x?x?"
        )
        for model, values, shape, expected in [
            ("net", [1, 2], [1, 3], dense([[1, 2]])),
            ("net", [1, 2, 3, 4], [2, 3], dense([[1, 2], [3, 4]])),
            ("same", [1, 2, 3, 4], [1, 2, 2], [1, 2, 3, 4]),
        ]:
            response = self.raw(server, model, pack("FP32", values))
            self.assertEqual(response.json["outputs"][0]["shape"], shape)
            self.assertEqual(response.binary, pack("FP32", expected))
        for model, size, part in [
            ("net", 12, "12 bytes"),
            ("net", 9, "9 bytes"),
            ("pair", 8, "has 2"),
            ("free", 8, "--shape"),
        ]:
            self.assert_error(self.raw(server, model, bytes(size)), 400, part)

    def test_a_body_without_json_is_one_string(self):
        response = self.raw(self.serve("words.json"), "words", b"\xff\0text")
        self.assertEqual(response.binary, struct.pack("<I", 6) + b"\xff\0text")

    def test_the_keys_of_a_signature_name_inputs_and_outputs(self):
        nodes = [tf_node("Placeholder", "x", dtype="FLOAT"), tf_node("Neg", "y", "x", T="FLOAT")]
        signature = {"inputs": {"amount": {"name": "x:0"}}, "outputs": {"debt": {"name": "y:0"}}}
        self.write("signed.json", json.dumps({"modelTopology": {"node": nodes}, "signature": signature}))
        response = self.serve("signed.json").infer(
            "signed", tensor("amount", [1], [3]), outputs=[{"name": "debt"}]
        )
        self.assertEqual((response.json["outputs"][0]["name"], response.data), ("debt", [-3]))
