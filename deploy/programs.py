"""Installs the programs that the cluster and its tests need and that pip cannot supply.

    python -m deploy.programs [--strict] [NAME ...]

Kafka and conda-forge's programs go into a folder of the user's (FLOODPRONE_PROGRAMS, or else the
user's cache), where every clone finds them. Debian's go onto the system, and only as root.
"""

import argparse
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

KAFKA_POM = Path(__file__).parent / "kafka" / "pom.xml"
KAFKA_VERSION = "4.3.1"
CONDA_FORGE = {
    "minio": "minio-server",
    "buf": "buf",
    "grpcurl": "grpcurl",
    "helm": "kubernetes-helm",
    "etcd": "etcd",
    "kube-apiserver": "kubernetes-server",
    "kube-controller-manager": "kubernetes-server",
    "docker-compose": "docker-compose",
}
DEBIAN = {
    "java": "default-jdk-headless",
    "mvn": "maven",
    "prometheus": "prometheus",
    "promtool": "prometheus",
    "chromium": "chromium",
    "buildah": "buildah",
    "mmdebstrap": "mmdebstrap",
}
ON_REQUEST = ("buildah", "mmdebstrap")
NAMES = ("kafka", *CONDA_FORGE, *DEBIAN)


class Missing(Exception):
    """A program is not installed, or cannot be. The message says why and what to do."""


def home() -> Path:
    return Path(os.environ.get("FLOODPRONE_PROGRAMS") or user_cache_path("floodprone-programs"))


def find(name: str) -> Path:
    """An installed program, or for `kafka` the folder of its jars."""
    if name == "kafka":
        if _kafka_folder().is_dir():
            return _kafka_folder()
    else:
        own = [str(home() / CONDA_FORGE[name] / "bin")] if name in CONDA_FORGE else []
        if found := shutil.which(name, path=os.pathsep.join([*own, *os.get_exec_path()])):
            return Path(found)
    raise Missing(f"{name} is not installed. Run: python -m deploy.programs {name}")


def install(names: list[str]) -> list[str]:
    """Install those of `names` that are absent. Gives a sentence for each that could not be."""
    home().mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "install.lock"), ThreadPoolExecutor() as pool:
        needed = [*(["java", "mvn"] if "kafka" in names else []), *names]
        absent = [name for name in dict.fromkeys(needed) if not _installed(name)]
        # Two lines of downloads. Kafka follows Debian's, which may bring the Maven that it needs.
        lines = ([n for n in absent if n in CONDA_FORGE], [n for n in absent if n not in CONDA_FORGE])
        return [fault for faults in pool.map(_install_in_turn, lines) for fault in faults]


def _installed(name: str) -> bool:
    try:
        find(name)
    except Missing:
        return False
    return True


def _install_in_turn(names: list[str]) -> list[str]:
    faults = []
    for name in names:
        if _installed(name):  # It came in an earlier program's package.
            continue
        print(f"Installing {name}\n", end="", flush=True)  # One write, as another thread prints too.
        try:
            if name == "kafka":
                _install_kafka()
            elif name in CONDA_FORGE:
                _install_from_conda_forge(CONDA_FORGE[name])
            else:
                _install_from_debian(DEBIAN[name])
            find(name)
        except Missing as reason:
            faults.append(f"Could not install {name}: {reason}")
    return faults


def _kafka_folder() -> Path:
    return home() / f"kafka-{KAFKA_VERSION}"


def _install_kafka() -> None:
    # The folder gets its name only when whole, so that an interrupted download is not taken for done.
    draft = home() / "kafka.part"
    shutil.rmtree(draft, ignore_errors=True)
    _run(
        find("mvn"), "-B", "-q", "-f", KAFKA_POM, "dependency:copy-dependencies", f"-DoutputDirectory={draft}"
    )
    draft.rename(_kafka_folder())


def _install_from_conda_forge(package: str) -> None:
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if installer is None:
        raise Missing(f"conda-forge's {package} takes micromamba, mamba or conda, and none is on the PATH.")
    prefix = home() / package
    shutil.rmtree(prefix, ignore_errors=True)
    _run(installer, "create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge", package)


def _install_from_debian(package: str) -> None:
    if not shutil.which("apt-get") or os.geteuid() != 0:
        raise Missing(f"it takes root on Debian or Ubuntu. Install the package {package} yourself.")
    # Without recommends, Prometheus brings no exporter that would open a port at the next boot.
    _run("apt-get", "update", "-qq")
    _run("apt-get", "install", "-y", "-qq", "--no-install-recommends", package)


def _run(*command: str | Path) -> None:
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    done = subprocess.run(command, env=environment, text=True, capture_output=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise Missing(f"{Path(command[0]).name} failed:\n{(done.stdout + done.stderr)[-1500:].strip()}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--strict", action="store_true", help="fail if any cannot be installed")
    parser.add_argument("--path", action="store_true", help="print where each program is")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no such program: {', '.join(sorted(unknown))}")
    names = options.names or [name for name in NAMES if name not in ON_REQUEST]
    if options.path:
        try:
            print(*map(find, names), sep="\n")
        except Missing as reason:
            sys.exit(str(reason))
        return 0
    faults = install(names)
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults and options.strict else 0


if __name__ == "__main__":
    sys.exit(main())
