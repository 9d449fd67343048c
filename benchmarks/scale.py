"""Time and peak memory as jobs grow.

--poland adds the whole Polish DEM under --memory 2GB and with ample memory, and --huge adds 400
million cells under --memory 4GB. Each takes many minutes, and the second about 20 GB of disk.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import poland
from benchmarks.jobs import STUDIES_FOREST, YORK, run_job
from benchmarks.timing import row

GB = 10**9


def described(job):
    return f"{job.wall:.3g} s, {job.cpu:.3g} CPU s, peak {job.result.peak_bytes / GB:.2f} GB"


def tenfold(what, small, large):
    ratio, within = large.wall / small.wall, large.result.peak_bytes <= 2 * GB
    figure = f"{ratio:.1f}x the time ({described(small)}; then {described(large)})"
    row(f"10x the {what}", figure, "12x, in 2 GB", ratio <= 12 and within)


def more_cells(folder, side):
    sides = (side, round(side * 10**0.5))
    jobs = (run_job(poland.job_files(folder, n, *poland.piece(n)), "--memory=2GB") for n in sides)
    tenfold(f"cells, default recipe, from {side:,} x {side:,}", *jobs)


def more_samples(size):
    jobs = (run_job(YORK, f"--set=sampling.size={n}", "--memory=2GB") for n in (size, 10 * size))
    tenfold(f"samples, default recipe, from {size:,} + {size:,}", *jobs)


def whole_poland(folder):
    files = poland.job_files(folder, "poland", *poland.whole())
    held, ample = run_job(files, "--memory=2GB"), run_job(files)
    what, ratio = "95 million cells, default recipe", held.wall / ample.wall
    row(f"{what}, --memory 2GB", described(held), "2 GB", held.result.peak_bytes <= 2 * GB)
    row(f"{what}, against ample memory", f"{ratio:.2f}x the time ({described(ample)})", "1.5x", ratio <= 1.5)


def huge(folder):
    forest = (*STUDIES_FOREST, "--set=models=[{model: rf, params: {n_estimators: 100}}]")
    job = run_job(poland.job_files(folder, "huge", *poland.mirrored(20_000)), *forest, "--memory=4GB")
    what = "400 million cells, the studies' factors and 100 trees, --memory 4GB"
    row(what, described(job), "4 GB", job.result.peak_bytes <= 4 * GB)


def main():
    quick = "--quick" in sys.argv
    run_job(YORK, "--set=sampling.size=150")  # Any kernel that is not yet compiled.
    with TemporaryDirectory() as folder:
        more_cells(Path(folder), 200 if quick else 1000)
        more_samples(150 if quick else 1500)
        for flag, case in (("--poland", whole_poland), ("--huge", huge)):
            if flag in sys.argv:
                case(Path(folder))


if __name__ == "__main__":
    main()
