"""Tool calls per second of each fuzzer on a four-tool stdio server, as the server counts them.

Name fuzzers on the command line to run only those.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from shlex import join
from tempfile import TemporaryDirectory
from threading import Thread
from typing import IO

from measure import ASSAY, HANDSHAKE, PEERS, fixture, heading, line, measure, row

ROUNDS = 3
PIPELINED_CALLS = 150_000

Server = list[str]


def send(pipe: IO[bytes], lines: bytes) -> None:
    pipe.write(lines)
    pipe.flush()


def pipeline(server: Server, _folder: str) -> float:
    """The server's ceiling: valid calls, written as fast as it reads them, and not judged."""
    call = {"method": "tools/call", "params": {"name": "add", "arguments": {"a": 1, "b": 2}}}
    calls = ({"id": number, **call} for number in range(PIPELINED_CALLS))
    lines = b"".join(map(line, [*HANDSHAKE, *calls]))
    started, pipe = time.perf_counter(), subprocess.PIPE
    with subprocess.Popen(server, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        assert process.stdin and process.stdout
        Thread(target=send, args=[process.stdin, lines]).start()
        for _ in range(PIPELINED_CALLS + 1):
            process.stdout.readline()
        return time.perf_counter() - started


def assay(server: Server, folder: str, *options: str) -> float:
    return measure([ASSAY, "fuzz", "--seed", "1", "--time", "10s", *options, "--", *server], folder).seconds


def assay_like_the_peers(server: Server, folder: str) -> float:
    """They start one process, and speak only the handshake era."""
    return assay(server, folder, "--jobs", "1", "--revision", "2025-11-25")


def wallfacer(server: Server, folder: str) -> float:
    target = f'kind = "stdio"\ncommand = "{server[0]}"\nargs = {json.dumps(server[1:])}'
    Path(folder, "wallfacer.toml").write_text(f"[target]\n{target}\n")
    options = ["--mode", "conform", "--seed", "1", "--iterations", "12000"]
    return measure([str(PEERS / "bin/wallfacer"), "fuzz", *options], folder).seconds


def toolproof(server: Server, folder: str) -> float:
    options = ["--examples", "300", "--seed", "1", "--", *server]
    return measure([str(PEERS / "venv/bin/toolproof"), "fuzz", *options], folder).seconds


def mcp_fuzzer(server: Server, folder: str) -> float:
    options = ["--mode", "tools", "--runs", "1000", "--seed", "1", "--no-network"]
    target = ["--protocol", "stdio", "--endpoint", join(server)]
    return measure([str(PEERS / "venv/bin/mcp-fuzzer"), *options, *target], folder).seconds


CLIENTS: dict[str, Callable[[Server, str], float]] = {
    "ceiling": pipeline,
    "mcp-assay": assay,
    "mcp-assay-one-process": assay_like_the_peers,
    "wallfacer": wallfacer,
    "mcp-fuzzer": mcp_fuzzer,
    "toolproof": toolproof,
}


def rate(name: str) -> float:
    with TemporaryDirectory() as folder, TemporaryDirectory() as counts:
        seconds = CLIENTS[name](fixture("small", "--count", counts), folder)
        return sum(int(file.read_text()) for file in Path(counts).iterdir()) / seconds


def main() -> None:
    names = sys.argv[1:] or list(CLIENTS)
    rounds = [[rate(name) for name in names] for _ in range(ROUNDS)]
    heading("Client", "Calls a second, at best", "At worst")
    for name, rates in zip(names, zip(*rounds)):
        row([name, f"{max(rates):,.0f}", f"{min(rates):,.0f}"])


if __name__ == "__main__":
    main()
