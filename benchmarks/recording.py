"""What `record` adds to a round trip on stdio, and what `judge` costs on large recordings."""

import json
import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from measure import ASSAY, HANDSHAKE, fixture, heading, line, measure, row

ROUND_TRIPS = 5000
SIZES = {"100 MB": 10**8, "1 GB": 10**9}
LAST_ID = 1_000_000 + ROUND_TRIPS
CALL = {"method": "tools/call", "params": {"name": "add", "arguments": {"a": 1, "b": 2}}}


def round_trip(server: list[str]) -> float:
    """The median, in seconds."""
    with subprocess.Popen(server, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        assert process.stdin and process.stdout
        replies, times = open(process.stdout.fileno(), "rb", closefd=False), []
        calls = ({"id": number + 1, **CALL} for number in range(LAST_ID - ROUND_TRIPS, LAST_ID))
        for message in [*HANDSHAKE, {"id": "list", "method": "tools/list"}, *calls]:
            request, started = line(message), time.perf_counter()
            process.stdin.write(request)
            if "id" in message:
                replies.readline()
                times.append(time.perf_counter() - started)
    return median(times)


def prolong(recording: Path, longer: Path, size: int) -> None:
    """Repeats the recording's last call under new ids."""
    events = [json.loads(it) for it in recording.read_text().splitlines() if it]
    last = [it for it in events if f":{LAST_ID}" in json.dumps(it["event"])]
    templates = [json.dumps(it["event"]) for it in last]
    newest, number = last[-1], LAST_ID
    with longer.open("w") as file:
        written = sum(file.write(json.dumps(it) + "\n") for it in events[: events.index(newest) + 1])
        while written < size:
            number += 1
            for template in templates:
                newest = {**newest, "n": newest["n"] + 1, "at": newest["at"] + 50, "event": None}
                event = template.replace(str(LAST_ID), str(number))
                written += file.write(json.dumps(newest).replace("null", event) + "\n")


def main() -> None:
    with TemporaryDirectory() as folder:
        recording, longer = Path(folder, "short.jsonl"), Path(folder, "long.jsonl")
        heading("Path", "Round trip")
        for name, proxy in [("direct", []), ("through `record`", [ASSAY, "record", "--out", str(recording), "--"])]:
            row([name, f"{round_trip([*proxy, *fixture('small')]) * 1000:.3f} ms"])
        heading("Recording", "Time", "CPU", "Memory")
        for name, size in SIZES.items():
            prolong(recording, longer, size)
            row([name, *measure([ASSAY, "judge", str(longer)], folder).cells()])


if __name__ == "__main__":
    main()
