"""The open data sets: where each lies, how it is tiled, and what its licence asks for."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from floodprone.errors import InputError

MIRROR = "FLOODPRONE_DATA_URL"
PERMANENT_WATER = 80
"""WorldCover's code for rivers, lakes and the sea."""


@dataclass(frozen=True)
class DataSet:
    """`address` names a tile by its south-west corner. With no `tile_degrees`, it is one file."""

    title: str
    address: str
    tile_degrees: int | None
    licence: str
    credit: str

    def url(self, longitude: float, latitude: float) -> str:
        """The file that holds a place. A mirror keeps each file under its host's name and its path."""
        side = self.tile_degrees or 1
        west, south = (int(degrees // side * side) for degrees in (longitude, latitude))
        url = self.address.format(
            north=f"{'S' if south < 0 else 'N'}{abs(south):02}",
            east=f"{'W' if west < 0 else 'E'}{abs(west):03}",
        )
        mirror = os.environ.get(MIRROR)
        if not mirror:
            return url
        if urlsplit(mirror).scheme not in ("http", "https"):
            raise InputError(f"{MIRROR} is '{mirror}'. Set it to an address that starts with http or https.")
        return f"{mirror.rstrip('/')}/{url.removeprefix('https://')}"


_COPERNICUS_TILE = "Copernicus_DSM_COG_10_{north}_00_{east}_00_DEM"
DEMS = {
    "copernicus": DataSet(
        "Copernicus DEM GLO-30",
        f"https://copernicus-dem-30m.s3.amazonaws.com/{_COPERNICUS_TILE}/{_COPERNICUS_TILE}.tif",
        1,
        "the Copernicus DEM licence",
        "Produced using Copernicus WorldDEM-30 © DLR e.V. 2010-2014 and © Airbus Defence and Space GmbH "
        "2014-2018 provided under COPERNICUS by the European Union and ESA; all rights reserved. The "
        "organisations in charge of the Copernicus programme by law or by delegation do not incur any "
        "liability for any use of the Copernicus WorldDEM-30.",
    ),
    "gedtm30": DataSet(
        "GEDTM30 v1.2",
        "https://s3.opengeohub.org/global/dtm/v1.2/"
        "gedtm_rf_m_30m_s_20060101_20151231_go_epsg.4326.3855_v1.2.tif",
        None,
        "CC BY 4.0",
        "Yufeng Ho and Tomislav Hengl, OpenGeoHub, doi:10.5281/zenodo.14900181.",
    ),
}
LAND_COVER = DataSet(
    "ESA WorldCover 2021 v200",
    "https://esa-worldcover.s3.eu-central-1.amazonaws.com/v200/2021/map/"
    "ESA_WorldCover_10m_2021_v200_{north}{east}_Map.tif",
    3,
    "CC BY 4.0",
    "© ESA WorldCover project 2021. Contains modified Copernicus Sentinel data (2021) processed by the "
    "ESA WorldCover consortium, doi:10.5281/zenodo.7254221.",
)
