"""The server on a CUDA device, or on the shim."""

import unittest

from serving import ServerTest, dense, tensor


class Cuda(ServerTest):
    def test_single_and_batched_requests_from_several_threads(self):
        models = "--output fc net many=net --shape 1x2 --max-batch 2 --max-delay 600000"
        server = self.serve(models + " --device cuda --sessions 2")
        for model in ("net", "many"):
            for step in range(5):
                rows = [[[step, client]] for client in range(4)]
                responses = server.infer_at_once(model, [tensor("data", [1, 2], row) for row in rows])
                self.assertEqual([response.data for response in responses], [dense(row) for row in rows])
        self.assert_error(server.infer("net", tensor("data", [1, 3], [1, 2, 3])), 400, "'fc'")
        self.assertEqual(server.metric("symgraph_batches_total", model="many"), 10)


if __name__ == "__main__":
    unittest.main()
