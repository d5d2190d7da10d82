"""The README's commands run, and the docs' links, paths and names lead somewhere."""

import os
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("SYMGRAPH_PROGRAM", ROOT / "build/symgraph")).resolve()
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]
SOURCES = {".c", ".h", ".cuh", ".py"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Readme(unittest.TestCase):
    def setUp(self):
        text = re.sub(r"```.*?```", "", (ROOT / "README.md").read_text(), flags=re.DOTALL)
        self.commands = [
            shlex.split(line, comments=True) for line in re.findall(r"^    (.*)", text, re.MULTILINE)
        ]

    def test_the_programs_commands_succeed(self):
        ours = [words[1:] for words in self.commands if words[0] == "build/symgraph"]
        self.assertTrue(ours)
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "examples").symlink_to(ROOT / "examples")
            for words in ours:
                with self.subTest(shlex.join(words)):
                    if words[0] == "serve":
                        self.serves(words, folder)
                    else:
                        done = subprocess.run([PROGRAM, *words], cwd=folder, capture_output=True, text=True)
                        self.assertEqual(done.returncode, 0, done.stderr)

    def serves(self, words, folder):
        line = [PROGRAM, *words, "--port", "0"]
        with subprocess.Popen(line, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
            listened = any("listening on http://127.0.0.1" in said for said in server.stderr)
            server.terminate()
            self.assertEqual((listened, server.wait()), (True, 0))

    def test_ci_runs_the_other_commands(self):
        ci = (ROOT / ".ci/run").read_text() + (ROOT / "scripts/check-install").read_text()
        for words in self.commands:
            if words[0] != "build/symgraph":
                self.assertIn(" ".join(words[:2]) if words[0] == "pip" else words[0], ci)


class Pages(unittest.TestCase):
    def test_links(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
                with self.subTest(f"{page.name}: {path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    self.assertTrue(not anchor or anchor in anchors(target))

    def test_the_paths_that_pages_mention_exist(self):
        for page in PAGES:
            pattern = r"(?<![\w/.-])(?:src|tests|bench|scripts|examples|include|\.ci)/[\w./-]*\w"
            paths = set(re.findall(pattern, page.read_text()))
            # Capitals stand for a name of the reader's choice.
            missing = [
                path for path in paths if not re.search("[A-Z]{2}", path) and not (ROOT / path).exists()
            ]
            self.assertEqual(missing, [], page.name)

    def test_the_names_that_pages_mention_exist(self):
        pattern = r"\b(?:sg|SG|SYMGRAPH)_\w+"
        folders = ("include", "src", "python", "tests", "bench")
        sources = [
            path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in SOURCES
        ]
        sources += (ROOT / "scripts").iterdir()
        known = {name for path in sources if path.is_file() for name in re.findall(pattern, path.read_text())}
        for page in PAGES:
            prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
            # `sg_cpu_restage_*` and `sg_tf_FAMILY_ops` are patterns.
            names = {name for name in re.findall(pattern, prose) if not re.search("FAMILY|_$", name)}
            self.assertEqual(names - known, set(), page.name)

    def test_the_readme_lists_every_page(self):
        readme = (ROOT / "README.md").read_text()
        self.assertEqual(
            [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in readme], []
        )
