"""`fetch` against a server on this machine that lays its files out as the publishers do."""

import hashlib
import json
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import rasterio
import yaml
from affine import Affine

import floodprone

WORLDCOVER = (
    "esa-worldcover.s3.eu-central-1.amazonaws.com/v200/2021/map/ESA_WorldCover_10m_2021_v200_{}_Map.tif"
)
GEDTM = "s3.opengeohub.org/global/dtm/v1.2/gedtm_rf_m_30m_s_20060101_20151231_go_epsg.4326.3855_v1.2.tif"
WIDE = 0.06
"""Degrees each way from a test's place that its tiles have cells for. The rest of each file is sparse."""


def ground(longitude, latitude):
    """Valleys that run south, the same on either side of the antimeridian."""
    return 60 + 20 * np.cos(longitude * 2 * np.pi * 40) + 200 * (latitude - np.round(latitude) + 0.1)


def cover(longitude, latitude):
    return np.where(np.cos(longitude * 2 * np.pi * 40) < -0.98, 80, 40) + 0 * latitude


class Mirror(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.sent, self.refused = folder, {}, None

    def put(self, name, transform, shape, near, values, dtype, nodata=None, scale=1):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        x = transform.c + (np.arange(shape[1]) + 0.5) * transform.a
        y = transform.f + (np.arange(shape[0]) + 0.5) * transform.e
        columns = np.flatnonzero(np.abs((x - near[0] + 180) % 360 - 180) < WIDE)
        rows = np.flatnonzero(np.abs(y - near[1]) < WIDE)
        place = {"height": shape[0], "width": shape[1], "crs": "EPSG:4326", "transform": transform}
        with rasterio.open(
            path, "w", "GTiff", **place, count=1, dtype=dtype, nodata=nodata, tiled=True, sparse_ok=True
        ) as file:
            window = (rows[0], rows[-1] + 1), (columns[0], columns[-1] + 1)
            file.write(values(x[columns][None], y[rows][:, None]).astype(dtype), 1, window=window)
            file.scales = [scale]

    def copernicus(self, corner, west, south, near, columns=3600, heights=ground):
        tile = f"Copernicus_DSM_COG_10_{corner}_00_DEM"
        transform = Affine(1 / columns, 0, west - 0.5 / columns, 0, -1 / 3600, south + 1 + 0.5 / 3600)
        name = f"copernicus-dem-30m.s3.amazonaws.com/{tile}/{tile}.tif"
        self.put(name, transform, (3600, columns), near, heights, "float32")

    def worldcover(self, corner, west, south, near, classes=cover):
        transform = Affine(1 / 12000, 0, west, 0, -1 / 12000, south + 3)
        self.put(WORLDCOVER.format(corner), transform, (36000, 36000), near, classes, "uint8", 0)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.server.folder / self.path.lstrip("/")
        if self.server.refused and self.server.refused(self):
            return self.send_error(403)
        if not path.is_file():
            return self.send_error(404)
        content, wanted = path.read_bytes(), re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        body = content[int(wanted[1]) : int(wanted[2]) + 1] if wanted else content
        self.send_response(206 if wanted else 200)
        if wanted:
            last = int(wanted[1]) + len(body) - 1
            self.send_header("Content-Range", f"bytes {wanted[1]}-{last}/{len(content)}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.server.sent[path] = self.server.sent.get(path, 0) + len(body)
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    with Mirror(tmp_path / "mirror") as server:
        monkeypatch.setenv("FLOODPRONE_DATA_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def boundary(*boxes):
    rings = [[[[w, s], [e, s], [e, n], [w, n], [w, s]]] for w, s, e, n in boxes]
    with open("district.geojson", "w") as file:  # noqa: PTH123
        json.dump({"type": "MultiPolygon", "coordinates": rings}, file)
    return "district.geojson"


def read(path):
    """Values, and the longitudes and latitudes of their cells."""
    with rasterio.open(path) as file:
        rows, columns = np.indices(file.shape) + 0.5
        return file.read(1), *(file.transform @ (columns, rows))


def command(*words):
    return subprocess.run([sys.executable, "-m", "floodprone", *words], capture_output=True, text=True)


@pytest.fixture
def inland(mirror):
    mirror.copernicus("N46_00_E007", 7, 46, (7.2, 46.2))
    mirror.worldcover("N45E006", 6, 45, (7.2, 46.2))
    return boundary((7.18, 46.18, 7.22, 46.22))


def test_a_boundary_across_the_antimeridian_gives_a_map(mirror, tmp_path):
    near = 180, -16.8
    mirror.copernicus("S17_00_E179", 179, -17, near)
    mirror.copernicus("S17_00_W180", -180, -17, near)
    mirror.worldcover("S18E177", 177, -18, near)
    mirror.worldcover("S18W180", -180, -18, near)
    area = boundary((-180, -16.82, -179.98, -16.78), (179.98, -16.82, 180, -16.78))

    fetched = command("fetch", "--area", area, "--out", "data", "--margin-km", "1")
    assert fetched.returncode == 0, fetched.stderr
    assert "downloaded 4/4" in fetched.stderr
    summary = floodprone.run("data/recipe.yaml", "run")
    assert "land_cover: there is no flood record to learn from" in " ".join(summary["warnings"])

    heights, x, y = read("data/dem.tif")
    np.testing.assert_allclose(heights, ground(x, y), atol=1e-4)
    scores, water = read("run/susceptibility.tif")[0], read("data/water.tif")[0] == 1
    inside = (np.abs(x - 180) < 0.0195) & (np.abs(y + 16.8) < 0.0195)
    assert np.isfinite(scores[inside & ~water]).all()
    assert np.isnan(scores[water | (np.abs(x - 180) > 0.0205)]).all()
    assert np.nanmean(scores[heights < np.median(heights)]) > np.nanmean(scores[heights > np.median(heights)])


def test_only_the_window_is_read_and_the_recipe_credits_and_pins_it(inland, mirror, tmp_path):
    floodprone.fetch(inland, "data", margin_km=0.5)

    classes, x, y = read("data/land_cover.tif")
    assert np.mean(classes == cover(x, y)) > 0.97
    assert (read("data/water.tif")[0] == (classes == 80)).all()
    assert (46.18 - y.min()) * 111.2 == pytest.approx(0.5, abs=0.04)
    assert (x.max() - 7.22) * 111.2 * np.cos(np.radians(46.2)) == pytest.approx(0.5, abs=0.04)
    assert len(mirror.sent) == 2
    assert all(sent < 0.6 * path.stat().st_size for path, sent in mirror.sent.items() if "ESA" in path.name)
    text = (tmp_path / "data/recipe.yaml").read_text("utf-8")
    assert all(notice in yaml.safe_load(text)["credits"] for notice in ("© DLR", "CC BY 4.0"))
    assert yaml.safe_load(text)["checksums"] == {
        path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in tmp_path.glob("data/*.tif")
    }


def test_tiles_with_cells_of_two_widths_meet_without_a_gap(mirror):
    near = 0, 50
    for corner, west in (("W001", -1), ("E000", 0)):
        mirror.copernicus(f"N49_00_{corner}", west, 49, near)
        mirror.copernicus(f"N50_00_{corner}", west, 50, near, columns=2400)

    found = floodprone.fetch(boundary((-0.01, 49.99, 0.01, 50.01)), "data", margin_km=1)

    heights, x, y = read("data/dem.tif")
    np.testing.assert_allclose(heights, ground(x, y), atol=0.15)
    assert any(note["kind"] == "warning" and "WorldCover" in note["source"] for note in found["notes"])


@pytest.mark.parametrize("beyond", [80, 40], ids=["sea", "land"])
def test_a_missing_tile_is_nodata_and_is_reported_if_it_is_land(mirror, beyond):
    near = 8, 46.2
    mirror.copernicus("N46_00_E007", 7, 46, near, heights=lambda x, y: ground(x, y) * (x < 7.99))
    mirror.worldcover(
        "N45E006", 6, 45, near, lambda x, y: np.select([x < 7.99, x < 8], [40, 80], beyond) + 0 * y
    )

    found = floodprone.fetch(boundary((7.97, 46.19, 8.02, 46.21)), "data", margin_km=0)

    heights, x, _ = read("data/dem.tif")
    assert np.isfinite(heights[x < 7.989]).all() and np.isnan(heights[x > 7.991]).all()
    assert any("Copernicus" in note["source"] for note in found["notes"]) == (beyond == 40)


@pytest.mark.parametrize("methods", [("HEAD", "GET"), ("GET",)])
def test_a_failure_is_not_sea_and_the_next_attempt_resumes(inland, mirror, tmp_path, methods):
    mirror.refused = lambda request: "WorldCover" in request.path and request.command in methods
    with pytest.raises(floodprone.FloodproneError, match=r"WorldCover.*could not be read"):
        floodprone.fetch(inland, "data", margin_km=0)
    assert not (tmp_path / "data/recipe.yaml").exists()

    mirror.refused = lambda request: "Copernicus" in request.path
    floodprone.fetch(inland, "data", margin_km=0)

    heights, x, y = read("data/dem.tif")
    np.testing.assert_allclose(heights, ground(x, y), atol=1e-4)
    assert not (tmp_path / "data/.floodprone-download").exists()


@pytest.mark.parametrize(("dtype", "stored"), [("int32", 10), ("float32", 1)])
def test_bare_earth_heights_are_metres_however_they_are_stored(mirror, dtype, stored):
    transform = Affine(1 / 3600, 0, 7 - 0.5 / 3600, 0, -1 / 3600, 47 + 0.5 / 3600)
    mirror.put(
        GEDTM, transform, (3600, 3600), (7.2, 46.2), lambda x, y: ground(x, y) * stored, dtype, scale=0.1
    )

    floodprone.fetch(boundary((7.19, 46.19, 7.21, 46.21)), "data", source="gedtm30", margin_km=0)

    heights, x, y = read("data/dem.tif")
    np.testing.assert_allclose(heights, ground(x, y), atol=0.11)


def test_a_projected_table_of_polygons_in_memory_is_a_boundary(inland):
    import geopandas

    floodprone.fetch(geopandas.read_file(inland).to_crs(2056), "data", margin_km=0)

    _, x, y = read("data/dem.tif")
    assert [x.min(), y.min(), x.max(), y.max()] == pytest.approx([7.18, 46.18, 7.22, 46.22], abs=4e-4)


def test_a_recipe_that_the_user_wrote_or_edited_is_kept(inland, tmp_path):
    (recipe := tmp_path / "recipe.yaml").write_text("mine")
    with pytest.raises(floodprone.InputError, match="did not write it"):
        floodprone.fetch(inland, ".")
    floodprone.fetch(inland, "data", margin_km=0)
    (tmp_path / "data/recipe.yaml").write_text("mine")
    floodprone.fetch(inland, "data", margin_km=0)

    assert recipe.read_text() == (tmp_path / "data/recipe.edited-1.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("box", "keys", "message"),
    [
        ((-30.1, 30.1, -30.05, 30.15), {}, "has no land there"),
        ((0.5, 10.5, 40.5, 50.5), {}, "the limit is 1,000,000,000"),
        ((179.9, 10.1, -179.9, 10.11), {}, "cut it there"),
        ((0.5, 88.5, 0.6, 88.6), {}, "latitude 89"),
        ((7.1, 46.1, 7.2, 46.2), {"source": "copernicos"}, "Did you mean 'copernicus'"),
        ((7.1, 46.1, 7.2, 46.2), {"margin_km": -1}, "0 or more"),
    ],
)
def test_what_cannot_be_fetched_is_named(box, keys, message):
    with pytest.raises(floodprone.InputError, match=message):
        floodprone.fetch(boundary(box), "data", **keys)
