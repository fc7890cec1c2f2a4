"""Each command on a small input and on large ones. The servers run on their own, over HTTP.

Words on the command line choose the rows that hold them.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import ASSAY, fixture, heading, measure, row, serving

SERVERS = {
    "10 tools": ["--tools", "10"],
    "500 tools": ["--tools", "500"],
    "5,000 tools": ["--tools", "5000"],
    "10,000 resources": ["--resources", "10000"],
    "100,000 resources": ["--resources", "100000"],
    "5 MB result": ["--result-bytes", "5000000"],
    "50 MB result": ["--result-bytes", "50000000"],
}
CASE = {"name": "one call", "steps": [{"request": "tools/call", "params": {"name": "look_up_0"}}]}
COMMANDS = {
    "check": ["check", "--json", "report.json", "--html", "report.html"],
    "report": ["report", "report.json", "--html", "report.html", "--sarif", "report.sarif"],
    "inspect": ["inspect"],
    "snapshot --update": ["snapshot", "--update"],
    "snapshot": ["snapshot"],
    "run": ["run", "--case", "case.yaml"],
    "fuzz --iterations 500": ["fuzz", "--seed", "1", "--iterations", "500"],
}
FLEETS = [20, 200]


def is_wanted(size: str) -> bool:
    return len(sys.argv) == 1 or any(word in size for word in sys.argv[1:])


def one_server(size: str) -> None:
    with serving(fixture("bulk", *SERVERS[size])) as url, TemporaryDirectory() as folder:
        Path(folder, "case.yaml").write_text(json.dumps(CASE))
        for name, words in COMMANDS.items():
            target = [] if name == "report" else [url]
            row([size, f"`{name}`", *measure([ASSAY, *words, *target], folder).cells()])


def fleet(count: int) -> None:
    with serving(fixture("small")) as url, TemporaryDirectory() as folder:
        servers = {f"server-{number}": {"url": url} for number in range(count)}
        Path(folder, "servers.json").write_text(json.dumps({"mcpServers": servers}))
        for name, target in [("check", ["--servers", "servers.json"]), ("report", [])]:
            cost = measure([ASSAY, *COMMANDS[name], *target], folder)
            row([f"{count} servers", f"`{name}`", *cost.cells()])


def main() -> None:
    heading("Input", "Command", "Time", "CPU", "Memory")
    for size in filter(is_wanted, SERVERS):
        one_server(size)
    for count in FLEETS:
        if is_wanted(f"{count} servers"):
            fleet(count)


if __name__ == "__main__":
    main()
