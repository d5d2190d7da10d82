"""Only src/dialects knows which dialects there are, and what their operators are called."""

import json
import os
import re
import subprocess
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("SYMGRAPH_PROGRAM", ROOT / "build/symgraph")).resolve()
TOKEN = re.compile(r"""/\*.*?\*/|'(?:\\.|[^'\\])*'|"((?:\\.|[^"\\])*)\"""", re.DOTALL)


def sources():
    for path in (path for kind in ("c", "h") for path in (ROOT / "src").rglob(f"*.{kind}")):
        if ROOT / "src/dialects" not in path.parents:
            yield path.relative_to(ROOT), path.read_text()


def strings(code):
    return {match[1] for match in TOKEN.finditer(code) if match[1]}


class Dialects(unittest.TestCase):
    def setUp(self):
        self.operators = json.loads(subprocess.check_output([PROGRAM, "ops", "--json"]))

    def test_no_other_folder_names_a_dialect(self):
        symbols = re.compile("|".join(rf"\bsg_{name}_" for name in [*self.operators, "tf"]), re.IGNORECASE)
        for path, code in sources():
            self.assertEqual(strings(code) & set(self.operators), set(), path)
            self.assertIsNone(symbols.search(code), path)

    def test_no_other_folder_names_an_operator(self):
        """A lower-case word, such as "add" or "sort", is also a primitive's name or plain English."""
        names = {name for listed in self.operators.values() for name in listed}
        names = {name for name in names if not re.fullmatch(r"[a-z][a-z0-9_]*", name)}
        self.assertIn("Convolution", names)
        for path, code in sources():
            for text in strings(code):
                if set(text.split()) <= names:
                    self.assertEqual(text.split(), [], path)
