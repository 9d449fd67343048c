"""One recipe whose inputs come in each format that is read."""

import zipfile

import numpy as np
import openpyxl
import pyogrio.raw
import rasterio
import rasterio.shutil
import shapely

RASTER_DRIVERS = {"asc": "AAIGrid", "img": "HFA", "nc": "netCDF", "bil": "EHdr"}
VECTOR_DRIVERS = {
    "gpkg": "GPKG",
    "shp": "ESRI Shapefile",
    "geojson": "GeoJSON",
    "kml": "KML",
    "gdb": "OpenFileGDB",
}


def recipe_in_every_format(folder):
    """Sixty cells a side, in degrees, inside the SRTM tile N45E010."""
    heights = np.add.outer(np.arange(60), np.arange(60) ** 1.5).astype("float32")
    grid = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.001, 0, 10.4, 0, -0.001, 45.6)}
    with rasterio.open(folder / "dem.tif", "w", "GTiff", 60, 60, 1, dtype="float32", **grid) as dem:
        dem.write(heights, 1)
    layers = {"hgt": folder / "N45E010.hgt", "zip": folder / "rivers.zip"}
    np.add.outer(np.arange(1201), np.arange(1201)).astype(">i2").tofile(layers["hgt"])
    for suffix, driver in RASTER_DRIVERS.items():
        layers[suffix] = folder / f"as_{suffix}.{suffix}"
        rasterio.shutil.copy(folder / "dem.tif", layers[suffix], driver)
    river = shapely.to_wkb([shapely.linestrings([[10.41, 45.55], [10.45, 45.59]])])
    for suffix, driver in VECTOR_DRIVERS.items():
        layers[suffix] = folder / f"as_{suffix}.{suffix}"
        pyogrio.raw.write(
            layers[suffix], river, [], [], driver=driver, geometry_type="LineString", crs="EPSG:4326"
        )
    with zipfile.ZipFile(layers["zip"], "w") as archive:
        for part in folder.glob("as_shp.*"):
            archive.write(part, part.name)
    rows = [("lon", "lat"), *((10.4005 + step / 1000, 45.5505 + step / 2000) for step in range(40))]
    (folder / "floods.csv").write_text("".join(f"{x},{y}\n" for x, y in rows))
    book = openpyxl.Workbook()
    for row in rows[:20]:
        book.active.append(row)
    book.save(folder / "floods.xlsx")
    floods = [folder / "floods.csv", folder / "floods.xlsx"]
    return {"dem": folder / "dem.tif", "floods": floods, "layers": layers, "factors": ["slope", "layers"]}
