"""OpenMP's settings and runtimes belong to the host, and change nothing of ours."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HOST = Path(__file__).with_name("openmp_host.py")
FIRST_CORE = min(os.sched_getaffinity(0))
LIMITS = [{"OMP_THREAD_LIMIT": "1"}, {"OMP_MAX_ACTIVE_LEVELS": "0"}, {"OMP_DYNAMIC": "true"}]
BINDINGS = [
    {"OMP_PROC_BIND": "true"},
    {"OMP_PLACES": "threads"},
    {"OMP_PLACES": f"{{{FIRST_CORE}}}"},
    {"GOMP_CPU_AFFINITY": str(FIRST_CORE)},
]


class OpenMP(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.model, cls.runtime = Path(folder.name, "dot.json"), Path(folder.name, "libgomp-private.so.1")
        nodes = [{"op": "null", "name": name, "inputs": []} for name in "xy"]
        nodes.append({"op": "dot", "name": "z", "inputs": [[0, 0], [1, 0]]})
        cls.model.write_text(json.dumps({"nodes": nodes, "heads": [[2, 0]]}))
        # Under another soname, as wheels carry it, so that the system's is loaded beside it.
        system = subprocess.check_output(["gcc", "-print-file-name=libgomp.so.1"], text=True).strip()
        cls.runtime.write_bytes(Path(system).read_bytes().replace(b"libgomp.so.1\0", b"libgomp.so.9\0"))
        cls.default_threads = cls.run_host("none", {})

    @classmethod
    def run_host(cls, order, settings):
        plain = {key: value for key, value in os.environ.items() if not key.startswith(("OMP_", "GOMP_"))}
        command = [sys.executable, "-B", HOST, os.environ["SYMGRAPH_LIBRARY"], cls.model, order, cls.runtime]
        return int(subprocess.check_output(command, env=plain | settings))

    def check(self, order, all_settings):
        for settings in all_settings:
            with self.subTest(settings):
                self.assertEqual(self.run_host(order, settings), self.default_threads)

    def test_a_host_without_openmp(self):
        self.check("none", LIMITS + BINDINGS)

    def test_a_runtime_that_was_loaded_before(self):
        self.check("before", [{}, LIMITS[0], *BINDINGS])

    def test_a_runtime_that_is_loaded_after(self):
        self.check("after", [{}, BINDINGS[0]])

    def test_the_default_heeds_a_share_of_the_cores(self):
        self.assertEqual(self.run_host("none", {"OMP_NUM_THREADS": "1,4"}), 1)


if __name__ == "__main__":
    unittest.main()
