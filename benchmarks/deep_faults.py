"""Whether `fuzz` finds each of the reference server's deep faults on several seeds, and how small the case gets.

Words on the command line choose the faults that hold them.
"""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import ASSAY, ROOT, heading, measure, row

SEEDS = [1, 2, 3]
# Most faults show at once, so the full time is spent only on the others.
TIMES = ["1s", "10s"]
AT_ONCE = 2


def faults() -> list[str]:
    names = re.findall(r"^(deep/\S+):\s", (ROOT / "fixtures/reference/faults/deep.yaml").read_text(), re.MULTILINE)
    return [name for name in names if len(sys.argv) == 1 or any(word in name for word in sys.argv[1:])]


def steps_to_show(fault: str, seed: int, time: str) -> int | None:
    """The steps of the shortest confirmed case that fails the fault's rule."""
    rule = fault.removeprefix("deep/").split(":")[0]
    with TemporaryDirectory() as folder:
        options = ["--seed", str(seed), "--time", time, "--json", "report.json"]
        measure([ASSAY, "fuzz", *options, "--", ASSAY, "serve", "--fault", fault], folder)
        runs = json.loads(Path(folder, "report.json").read_text())["runs"]
        found = [it for run in runs for it in run["results"] if (it["rule"], it["outcome"]) == (rule, "fail")]
        return min((Path(folder, it["finding"]["case"]).read_text().count("\n  - ") for it in found), default=None)


def cell(fault: str, seed: int) -> str:
    for time in TIMES:
        if steps := steps_to_show(fault, seed, time):
            return f"{steps} steps, within {time}"
    return "missed"


def main() -> None:
    heading("Fault", *(f"Seed {seed}" for seed in SEEDS))
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for cells in pool.map(lambda fault: [fault, *(cell(fault, seed) for seed in SEEDS)], faults()):
            row(cells)


if __name__ == "__main__":
    main()
