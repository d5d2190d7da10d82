"""The server on a CUDA device, or on the shim."""

import os
import unittest
from unittest import mock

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

    @unittest.skipIf(os.path.exists("/dev/nvidiactl"), "only the shim can be made to fault")
    def test_probes_fail_once_the_context_is_lost(self):
        with mock.patch.dict(os.environ, SYMGRAPH_SHIM_FAULT=str(self.folder / "fault")):
            server = self.serve("net --output fc --shape 1x2 --device cuda --sessions 1")
        probes = ["/v2/health/live", "/v2/health/ready", "/v2/models/net/ready"]
        self.assert_error(server.infer("net", tensor("data", [1, 3], [1, 2, 3])), 400, "shape")
        self.assertEqual([server.get(path).status for path in probes], [200] * 3)
        self.write("fault", "")
        self.assert_error(server.infer("net", tensor("data", [1, 2], [1, 2])), 500, "illegal")
        self.assertEqual([server.get(path).status for path in probes], [503] * 3)


if __name__ == "__main__":
    unittest.main()
