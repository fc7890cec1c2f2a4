"""What the benchmarks share: the programs, a running server, and the cost of one command."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "target/peers"
ASSAY = os.environ.get("MCP_ASSAY", str(ROOT / "target/release/mcp-assay"))
START_TIMEOUT = 30
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}
HANDSHAKE: list[Mapping[str, object]] = [
    {"id": "hello", "method": "initialize", "params": HELLO},
    {"method": "notifications/initialized"},
]


@dataclass(frozen=True)
class Cost:
    """CPU time and memory are the command's own, unless it starts its server."""

    seconds: float
    cpu_seconds: float
    megabytes: float

    def cells(self) -> list[str]:
        return [f"{self.seconds:.2f} s", f"{self.cpu_seconds:.2f} s", f"{self.megabytes:.0f} MB"]


def typical(costs: Sequence[Cost]) -> Cost:
    return Cost(
        median(cost.seconds for cost in costs),
        median(cost.cpu_seconds for cost in costs),
        median(cost.megabytes for cost in costs),
    )


def measure(command: Sequence[str], folder: str) -> Cost:
    """Status 1 means findings. Any higher status means that nothing was measured."""
    log = Path(folder, "output.txt")
    with log.open("wb") as output:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        last_words = log.read_text(errors="replace")[-2000:]
        raise SystemExit(f"{' '.join(command)} ended with {process.returncode}:\n{last_words}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def line(message: Mapping[str, object]) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":")).encode() + b"\n"


def fixture(name: str, *flags: str) -> list[str]:
    return ["node", str(ROOT / f"fixtures/sdk/typescript/{name}.ts"), *flags]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def listening(command: Sequence[str], port: int) -> Iterator[str]:
    """Runs a command that serves on the port, and gives its URL."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + START_TIMEOUT
        while not is_open(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"{' '.join(command)} does not listen")
            time.sleep(0.02)
        yield f"http://127.0.0.1:{port}/mcp"
    finally:
        process.terminate()
        process.wait()


@contextmanager
def serving(server: Sequence[str]) -> Iterator[str]:
    port = free_port()
    with listening([*server, "--http", str(port)], port) as url:
        yield url


def is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def heading(*cells: str) -> None:
    print()
    row(cells)
    print("|---" * len(cells) + "|")


def row(cells: Iterable[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)
