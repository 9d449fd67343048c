"""`floodprone run`, with every default output, beside a plain script that makes fewer.

Both do the studies' DEM factors, five spatial folds, a random split, a forest of 500 trees on
2,000 + 2,000 samples, natural breaks and the files. On the large DEM the script predicts one strip
in eight and is charged for all of them, unless --full is given.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import poland
from benchmarks.jobs import STUDIES_FOREST, YORK, run_job, run_python
from benchmarks.timing import Timing, compare, row

_PLAIN = "import sys; from benchmarks.plain_script import main; main(*sys.argv[1:])"
_SHARE = "from benchmarks.shares import run_and_print_share; run_and_print_share()"


def plain_script(files, stride):
    taken = run_python(_PLAIN, lambda out: [*files, out, str(stride)])
    wall, cpu = taken.result.summary["spared_seconds"]
    return Timing(taken.wall + wall, taken.cpu + cpu, taken.result)


def measure(name, files, stride):
    both = run_job(files, *STUDIES_FOREST)
    peer = plain_script(files, stride)
    compare(f"whole job, {name}", both, "plain script" + " (prediction sampled)" * (stride > 1), peer, 5)
    cores_and_extras(f"{name}, the forest", files, STUDIES_FOREST)
    cores_and_extras(f"{name}, default recipe", files, ())


def cores_and_extras(name, files, settings):
    one, two = run_job(files, *settings, cores=1, code=_SHARE), run_job(files, *settings, cores=2)
    gain, added = one.wall / two.wall, float(one.result.last_line)
    figure = f"{gain:.2f}x ({two.wall:.3g} s; one core {one.wall:.3g} s)"
    row(f"two cores against one, {name}", figure, "1.7x", gain >= 1.7)
    row(f"added by uncertainty, applicability and the report, {name}", f"{added:.0%}", "50%", added <= 0.5)


def main():
    for settings in (STUDIES_FOREST, ()):
        run_job(YORK, *settings)  # Any kernel that is not yet compiled.
    measure("York", YORK, 1)
    if "--quick" not in sys.argv:
        with TemporaryDirectory() as folder:
            files = poland.job_files(Path(folder), "large", *poland.piece(4096))
            measure("4,096 x 4,096 cells", files, 1 if "--full" in sys.argv else 8)


if __name__ == "__main__":
    main()
