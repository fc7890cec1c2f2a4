"""Puts the binary of this platform's wheel into an archive and into the npm packages, beside the wheel.

Usage: repack.py FOLDER, with Python 3.11 or later
"""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LICENCES = [ROOT / "LICENSE-APACHE", ROOT / "LICENSE-MIT"]


def run(program: str, *arguments: str | Path) -> str:
    # On Windows npm is `npm.cmd`, which only `which` finds.
    command = [shutil.which(program) or program, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def extract_binary(wheel: Path, folder: Path) -> Path:
    with zipfile.ZipFile(wheel) as archive:
        (member,) = (name for name in archive.namelist() if ".data/scripts/" in name)
        binary = folder / Path(member).name
        binary.write_bytes(archive.read(member))
    binary.chmod(0o755)
    return binary


def pack_for_npm(manifest: dict[str, object], files: list[Path], out: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
        for file in [*files, *LICENCES]:
            shutil.copy(file, folder)
        run("npm", "pack", "--silent", "--pack-destination", out, folder)


def main(out: Path) -> None:
    wheels = list(out.glob("*.whl"))
    if len(wheels) != 1:
        sys.exit(f"{out} must hold one wheel, and holds {len(wheels)}")
    # The wheel spells a pre-release in Python's way, which npm refuses.
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    system, processor = run("node", "--print", "`${process.platform} ${process.arch}`").split()
    name = f"mcp-assay-{system}-{processor}"

    launcher = json.loads((ROOT / "packaging/npm/package.json").read_text())
    platforms = launcher["optionalDependencies"]
    if name not in platforms:
        sys.exit(f"packaging/npm/package.json does not list {name}")
    # Cargo.toml has the only version that is kept by hand.
    launcher |= {"version": version, "optionalDependencies": dict.fromkeys(platforms, version)}
    pack_for_npm(launcher, [ROOT / "packaging/npm/launch.js", ROOT / "README.md"], out)

    manifest: dict[str, object] = {
        "name": name,
        "version": version,
        "description": f"The binary of mcp-assay for {system} on {processor}",
        "license": launcher["license"],
        "os": [system],
        "cpu": [processor],
        **({"libc": ["glibc"]} if system == "linux" else {}),
    }
    with tempfile.TemporaryDirectory() as folder:
        binary = extract_binary(wheels[0], Path(folder))
        pack_for_npm(manifest, [binary], out)
        with tarfile.open(out / f"{name}.tar.gz", "w:gz") as archive:
            for file in [binary, *LICENCES]:
                archive.add(file, file.name)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
