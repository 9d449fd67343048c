"""A long layer of points, read through GDAL's Arrow stream, which makes no Python object for a geometry.

The stream leaves curves, coded fields and undeclared encodings as they are stored, so it serves nothing else.
"""

from pathlib import Path
from typing import Any

import numpy as np

from floodprone.compute.arrays import Array, FloatArray
from floodprone.files.vectors.vector_file import VectorFile

LONG_LAYER = 20_000


def read_point_layer(path: Path, layer: str | None, encoding: str | None, count: int) -> VectorFile | None:
    """None unless it yields `count` plain points."""
    import nanoarrow
    import pandas as pd
    from pyogrio import raw

    points, blocks = [], []
    try:
        with raw.open_arrow(path, layer, encoding=encoding, datetime_as_string=True) as (meta, stream):
            for batch in nanoarrow.ArrayStream(stream):
                *fields, geometries = batch.iter_children()
                points.append(_coordinates(geometries))
                blocks.append(pd.DataFrame(dict(enumerate(map(_values, fields))), range(len(batch))))
    except (ValueError, RuntimeError):
        return None
    if sum(map(len, points)) != count:
        return None
    attributes = pd.concat(blocks).set_axis(meta["fields"], axis=1)
    return VectorFile(np.concatenate(points), attributes, meta["crs"], layer or "")


def _coordinates(wkb: Any) -> FloatArray:
    """A point is a header, x and y, and perhaps a height and a measure. A null takes no bytes."""
    sizes = np.diff(np.array(wkb.buffer(1)))
    point = np.dtype([("order", "u1"), ("kind", "<u4"), ("axes", "<f8", max((sizes.max() - 5) // 8, 2))])
    points = np.frombuffer(wkb.buffer(2), point)
    if not ((points["order"] == 1) & (points["kind"] % 1000 == 1)).all():
        raise ValueError("not all are points")
    xy = np.full((len(sizes), 2), np.nan)
    xy[sizes > 0] = points["axes"][:, :2]
    return xy


def _values(field: Any) -> Array:
    kind = field.schema.type.name
    if kind in ("DICTIONARY", "LIST"):
        raise ValueError("not a plain field")
    if kind in ("INT16", "INT32", "INT64", "FLOAT", "DOUBLE"):
        may_be_null = len(field.buffer(0)) > 0
        return np.array(field.to_pylist(), float) if may_be_null else np.array(field.buffer(1))
    if kind == "STRING":  # Far faster than to_pylist. GDAL's text never holds a NUL, and a null is empty.
        ends, text = np.array(field.buffer(1)), np.frombuffer(field.buffer(2), np.uint8)
        values = np.insert(text, ends[1:-1], 0).tobytes().decode().split("\0")
    else:
        values = field.to_pylist()
    shared: dict[Any, Any] = {}
    return np.fromiter(map(shared.setdefault, values, values), object, len(values))
