"""`check` beside the official suite, on one running four-tool server over HTTP."""

from tempfile import TemporaryDirectory

from measure import ASSAY, PEERS, fixture, heading, measure, row, serving, typical

ROUNDS = 7
OFFICIAL = str(PEERS / "node_modules/.bin/conformance")


def main() -> None:
    heading("Revision", "Suite", "Time", "CPU", "Memory", "Share of the official suite's time")
    with serving(fixture("small")) as url, TemporaryDirectory() as folder:
        for revision in ["2025-11-25", "2026-07-28"]:
            commands = [
                [OFFICIAL, "server", "--url", url, "--requirements", revision],
                [ASSAY, "check", "--revision", revision, url],
            ]
            # They take turns, so that both meet the same server and the same noise.
            rounds = [[measure(command, folder) for command in commands] for _ in range(ROUNDS)]
            official, ours = (typical(costs) for costs in zip(*rounds))
            row([revision, "official", *official.cells(), ""])
            row([revision, "mcp-assay", *ours.cells(), f"{ours.seconds / official.seconds:.3f}"])


if __name__ == "__main__":
    main()
