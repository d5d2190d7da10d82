"""Reads Meson's test log: says why each skipped program was skipped, and ends with the count of programs."""

import json
import sys
from pathlib import Path

results = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
skipped = [result for result in results if result["result"] == "SKIP"]
passed = sum(result["result"] == "OK" for result in results)
for result in skipped:
    said = (result.get("stdout", "") + result.get("stderr", "")).strip().splitlines()
    print(f"{result['name']}: {said[-1] if said else 'skipped'}")
print(f"{passed} passed, {len(results) - passed - len(skipped)} failed, {len(skipped)} skipped")
sys.exit(not passed)
