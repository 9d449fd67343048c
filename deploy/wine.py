"""Runs the demo and then tests on Windows' own Python and wheels, under Wine.

    python -m deploy.wine [PYTEST_ARGUMENT ...]

With arguments, it runs only those tests.
It needs micromamba, and Debian's wine, wine64 and binutils-mingw-w64-x86-64.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from deploy.programs import home

ROOT = Path(__file__).resolve().parents[1]
PYTHON_VERSION = "3.12"
DEMO = (
    "example demo",
    "run demo/recipe.yaml --out demo/run",
    "run demo/recipe.yaml --out demo/run --set classes.count=3",
    "export demo/run --out demo/map.gpkg",
    "export demo/run --out demo/map.pdf",
)
TESTS = (
    "tests/cli",
    "tests/open_data",
    "tests/local/test_folder.py",
    "tests/local/test_scenario.py",
    "tests/test_platforms.py",
)
LINKER = "x86_64-w64-mingw32-ld"
# Wheels built with Rust ask for this library, which Wine 8 lacks.
RANDOM_BYTES = "LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng=advapi32.SystemFunction036\n"


def environment(folder: Path) -> dict[str, str]:
    return os.environ | {
        "WINEPREFIX": str(folder / "prefix"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree=;mshtml=;ucrtbase=n,b",
        "PYTHONPATH": f"Z:{ROOT / 'src'}",
        "NUMBA_CACHE_DIR": f"Z:{folder / 'kernels'}",
    }


def install(folder: Path) -> Path:
    """Windows' Python, with the locked wheels. Returns its python.exe."""
    python = folder / "python"
    if not (folder / "ready").exists():
        folder.mkdir(parents=True, exist_ok=True)
        create = ["micromamba", "create", "--yes", "--quiet", "--platform", "win-64", "-c", "conda-forge"]
        subprocess.run([*create, "--prefix", str(python), f"python={PYTHON_VERSION}"], check=True)
        (python / "DLLs" / "_wmi.pyd").unlink(missing_ok=True)  # Wine 8 lacks what it calls.
        (folder / "random.def").write_text(RANDOM_BYTES)
        library = python / "bcryptprimitives.dll"
        subprocess.run([LINKER, "--shared", "-e", "0", "-o", library, folder / "random.def"], check=True)
        subprocess.run(["wine", "winecfg", "-v", "win10"], env=environment(folder), check=True)
        (folder / "ready").touch()
    # Wine 8 lacks this call too, and Python copies files without it.
    (python / "Lib" / "sitecustomize.py").write_text("import _winapi\ndel _winapi.CopyFile2\n")
    uv = [str(Path(sys.executable).with_name("uv")), "pip", "install", "--quiet"]
    windows = ["--python-platform", "windows", "--python-version", PYTHON_VERSION]
    wanted = ["-c", "requirements.lock", "-r", "pyproject.toml", "geopandas", "pytest", "pytest-timeout"]
    target = ["--target", str(python / "Lib" / "site-packages")]
    subprocess.run([*uv, *windows, *target, "--only-binary", ":all:", *wanted], cwd=ROOT, check=True)
    # For its version number. The code comes from src, whose files keep their dates and so their kernels.
    subprocess.run([*uv, *target, "--no-deps", "."], cwd=ROOT, check=True)
    return python / "python.exe"


def run_module(python: Path, arguments: Sequence[str], within: Path, folder: Path) -> int:
    # Python under Wine can write only to a pipe.
    with subprocess.Popen(
        ["wine", str(python), "-u", "-m", *arguments],
        cwd=within,
        env=environment(folder),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        assert process.stdout
        while chunk := os.read(process.stdout.fileno(), 4096):
            os.write(sys.stdout.fileno(), chunk)
    return process.returncode


def main() -> int:
    if missing := [name for name in ("micromamba", "wine", LINKER) if not shutil.which(name)]:
        sys.exit(f"Not on PATH: {', '.join(missing)}.\n\n{__doc__}")
    folder = home() / "wine"
    python, chosen = install(folder), sys.argv[1:]
    with TemporaryDirectory() as scratch:
        for command in () if chosen else DEMO:
            if run_module(python, ["floodprone", *command.split()], Path(scratch), folder):
                sys.exit(f"`floodprone {command}` failed.")
    return run_module(python, ["pytest", *(chosen or TESTS)], ROOT, folder)


if __name__ == "__main__":
    sys.exit(main())
