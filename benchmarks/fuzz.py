"""Tool calls per second of each fuzzer on a four-tool stdio server, as the server counts them from the
first to the last.

Name fuzzers on the command line to run only those.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from shlex import join
from tempfile import TemporaryDirectory
from threading import Thread
from typing import IO

from measure import ASSAY, HANDSHAKE, PEERS, fixture, heading, line, measure, row

ROUNDS = 3
PIPELINED_CALLS = 150_000
# A process that got fewer served only to confirm a finding.
FEW_CALLS = 200

Server = list[str]


def send(pipe: IO[bytes], lines: bytes) -> None:
    pipe.write(lines)
    pipe.flush()


def pipeline(server: Server, _folder: str) -> None:
    """The server's ceiling: valid calls, written as fast as it reads them, and not judged."""
    call = {"method": "tools/call", "params": {"name": "add", "arguments": {"a": 1, "b": 2}}}
    calls = ({"id": number, **call} for number in range(PIPELINED_CALLS))
    lines = b"".join(map(line, [*HANDSHAKE, *calls]))
    pipe = subprocess.PIPE
    with subprocess.Popen(server, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        assert process.stdin and process.stdout
        Thread(target=send, args=[process.stdin, lines]).start()
        for _ in range(PIPELINED_CALLS + 1):
            process.stdout.readline()


def assay(server: Server, folder: str, *options: str) -> None:
    measure([ASSAY, "fuzz", "--seed", "1", "--time", "10s", *options, "--", *server], folder)


def assay_like_the_peers(server: Server, folder: str) -> None:
    """They start one process, and speak only the handshake era."""
    assay(server, folder, "--jobs", "1", "--revision", "2025-11-25")


def wallfacer(server: Server, folder: str) -> None:
    target = f'kind = "stdio"\ncommand = "{server[0]}"\nargs = {json.dumps(server[1:])}'
    Path(folder, "wallfacer.toml").write_text(f"[target]\n{target}\n")
    options = ["--mode", "conform", "--seed", "1", "--iterations", "12000"]
    measure([str(PEERS / "bin/wallfacer"), "fuzz", *options], folder)


def toolproof(server: Server, folder: str) -> None:
    options = ["--examples", "300", "--seed", "1", "--", *server]
    measure([str(PEERS / "venv/bin/toolproof"), "fuzz", *options], folder)


def mcp_fuzzer(server: Server, folder: str) -> None:
    options = ["--mode", "tools", "--runs", "1000", "--seed", "1", "--no-network"]
    target = ["--protocol", "stdio", "--endpoint", join(server)]
    measure([str(PEERS / "venv/bin/mcp-fuzzer"), *options, *target], folder)


CLIENTS: dict[str, Callable[[Server, str], None]] = {
    "ceiling": pipeline,
    "mcp-assay": assay,
    "mcp-assay-one-process": assay_like_the_peers,
    "wallfacer": wallfacer,
    "mcp-fuzzer": mcp_fuzzer,
    "toolproof": toolproof,
}


def rate(name: str) -> float:
    with TemporaryDirectory() as folder, TemporaryDirectory() as counts:
        CLIENTS[name](fixture("small", "--count", counts), folder)
        processes = [[int(word) for word in file.read_text().split()] for file in Path(counts).iterdir()]
    calls, firsts, lasts = zip(*(it for it in processes if it[0] >= FEW_CALLS))
    return float(sum(calls) / (max(lasts) - min(firsts)) * 1000)


def main() -> None:
    names = sys.argv[1:] or list(CLIENTS)
    rounds = [[rate(name) for name in names] for _ in range(ROUNDS)]
    heading("Client", "Calls a second, at best", "At worst")
    for name, rates in zip(names, zip(*rounds)):
        row([name, f"{max(rates):,.0f}", f"{min(rates):,.0f}"])


if __name__ == "__main__":
    main()
