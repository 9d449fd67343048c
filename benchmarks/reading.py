"""Reading, aligning and rasterising beside GDAL: python -m benchmarks.reading [--quick]"""

import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
import shapely
from rasterio.features import rasterize
from rasterio.warp import Resampling, reproject

from benchmarks.timing import DATA, compare, row, timed
from floodprone.compute.cores import core_count
from floodprone.files.sidecars import gather
from floodprone.geo.aligning import align
from floodprone.geo.crs import WGS84, transform
from floodprone.geo.grid import Grid, Window
from floodprone.geo.mosaic import regridded
from floodprone.geo.raster import Raster
from floodprone.geo.rasterising import rasterise
from floodprone.recipe.inputs import GridSettings, SampleTable, Source
from floodprone.samples.table import read_sample_table
from floodprone.terrain.dem import read_dem

POLAND = DATA / "dem-poland-large/poland_3arcsec.tif"
YORK = DATA / "york-2015/20mDTM.tif"
TABLE = DATA / "table-flood-15k/Flood_data.csv"
POINT_FILES = ("plain.csv", "untidy.csv", "a.xlsx", "a.gpkg", "a.shp", "a.geojson")
PEAK_MEMORY = """
import sys
from pathlib import Path
from benchmarks import reading
getattr(reading, sys.argv[1])(Path(sys.argv[2]))
# getrusage would give the peak of the process that started this one.
print(int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) // 1024)
"""


def our_dem(path):
    return read_dem([Source(path=path.name)], None, {path.name: gather(path, path.name)}).elevation


def their_dem(path):
    with rasterio.open(path, num_threads=core_count()) as file:
        return file.read(1, masked=True).astype(np.float32).filled(np.nan)


def peak_mb(reader, path):
    return int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, reader.__name__, path]))


def warp(values, source, target, how):
    """GDAL is told of no nodata in the source, which gives it its fastest loops."""
    out = np.empty(target.shape, np.float32)
    return reproject(
        values, out, src_transform=source.transform, src_crs=source.crs,
        dst_transform=target.transform, dst_crs=target.crs, dst_nodata=np.nan,
        resampling=how, num_threads=core_count(), warp_mem_limit=512,
    )[0]  # fmt: skip


def aligning(heights, source, repeats):
    metric = regridded("dem", source, GridSettings(crs="EPSG:2180"))
    coarse = regridded("dem", source, GridSettings(crs="EPSG:2180", cell_size=250))
    fine = regridded("dem", source, GridSettings(crs="EPSG:2180", cell_size=50))
    classes = np.nan_to_num(heights // 10 % 12)
    cases = {
        "heights, reprojected": (heights, metric, Resampling.bilinear),
        "heights, onto larger cells": (heights, coarse, Resampling.bilinear),
        "classes, onto smaller cells": (classes, fine, Resampling.nearest),
        "classes, reprojected": (classes, metric, Resampling.mode),
        "classes, onto larger cells": (classes, coarse, Resampling.mode),
    }
    for name, (values, target, how) in cases.items():
        raster, categorical = Raster.from_array(source, values), values is classes
        align(raster, replace(target, height=8, width=8), categorical)
        ours = timed(lambda r=raster, t=target, c=categorical: align(r, t, c), repeats)
        theirs = timed(lambda v=values, t=target, h=how: warp(v, source, t, h), repeats)
        compare(f"align {source.height:,} x {source.width:,} {name}", ours, f"GDAL {how.name}", theirs, 1)


def rasterising(side, count, repeats):
    rng, grid = np.random.default_rng(0), Grid(side, side, 0, side, 1, 1)
    polygons = shapely.buffer(shapely.points(rng.uniform(0, side, (count, 2))), rng.uniform(2, 30, count))
    rasterise(polygons[:1], grid)
    ours = timed(lambda: rasterise(polygons, grid), repeats)
    theirs = timed(lambda: rasterize(polygons, grid.shape, transform=grid.transform, dtype="uint8"), repeats)
    compare(f"rasterise {count:,} polygons on {side:,} x {side:,}", ours, "GDAL", theirs)


def table(copies):
    header, *lines = TABLE.read_text().splitlines()
    with TemporaryDirectory() as folder:
        path = Path(folder, "samples.csv")
        path.write_text(
            "\n".join([header, *(f"{copy or ''}{line}" for copy in range(copies) for line in lines), ""])
        )
        seconds = timed(
            lambda: read_sample_table(SampleTable(path=path.name), gather(path, path.name)), 2
        ).wall
    row(f"read and check a table of {copies * len(lines):,} samples", f"{seconds:.2f} s")


def write_flood_points(folder, count):
    """Numbered and dated reports spread over York's flood, in every format of `POINT_FILES`."""
    import pandas as pd
    from pyogrio import raw

    with rasterio.open(YORK.with_name("york_validation_buffer.tif")) as file:
        rng, flooded = np.random.default_rng(0), np.argwhere(file.read(1) == 1)
        rows, columns = (rng.choice(flooded, count) + rng.random((count, 2))).T
        lon, lat = np.round(transform(*(file.transform * (columns, rows)), file.crs.to_wkt(), WGS84), 6)
    ids, days = np.arange(count) + 1, rng.choice(np.array(["2015-12-26", "2015-12-27"], object), count)
    reports = pd.DataFrame({"id": ids, "lat": lat, "lon": lon, "date": days})
    reports.to_csv(folder / "plain.csv", index=False)
    reports.to_excel(folder / "a.xlsx", index=False, engine="xlsxwriter")
    untidy = reports.to_csv(index=False, sep=";", decimal=",")
    (folder / "untidy.csv").write_text(f"Flood survey\n\n{untidy}\nSource: the council\n")
    points = shapely.to_wkb(shapely.points(lon, lat))
    for name in ("a.gpkg", "a.shp", "a.geojson"):
        raw.write(str(folder / name), points, [ids, days], ["id", "date"], crs=WGS84, geometry_type="Point")


def flood_points(count):
    """The whole of `floodprone check`, imports included."""
    with TemporaryDirectory() as folder:
        # A child's peak memory starts from its parent's, so another process writes the files.
        with ProcessPoolExecutor(1) as writer:
            writer.submit(write_flood_points, Path(folder), count).result()
        for name in POINT_FILES:
            command = ["check", "--memory", "600MB", "--dem", YORK, "--floods", Path(folder, name)]
            child = subprocess.Popen(
                [sys.executable, "-m", "floodprone", *command],
                env=os.environ | {"FLOODPRONE_CACHE": str(Path(folder, f"cache-{name}"))},
                stdout=subprocess.DEVNULL,
            )
            _, status, used = os.wait4(child.pid, 0)
            assert status == 0
            cost = f"{used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss // 1024} MB"
            row(f"check {count:,} flood points in {name}", cost)


def main(quick):
    flood_points(30_000 if quick else 1_000_000)
    for path, repeats in ((YORK, 10), (POLAND, 1 if quick else 2)):
        ours, theirs = (
            timed(lambda read=read, path=path: read(path), repeats) for read in (our_dem, their_dem)
        )
        compare(f"hash, read and check {path.name}", ours, "rasterio's read alone", theirs)
    elevation = ours.result
    if not quick:
        row(
            "peak memory reading that DEM",
            f"{peak_mb(our_dem, POLAND)} MB; rasterio {peak_mb(their_dem, POLAND)} MB",
        )
    for side, repeats in ((400, 10), (1500, 1) if quick else (4096, 2)):
        window = Window(2500, 6000, side, side)
        aligning(elevation.read(window), elevation.grid.part(window), repeats)
        rasterising(side, 3 * side, repeats)
    table(1 if quick else 10)


if __name__ == "__main__":
    main("--quick" in sys.argv)
