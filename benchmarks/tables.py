"""Three real tables, each as values, labels and the positions of its categories, in a seeded order."""

import numpy as np

from benchmarks.timing import DATA

TABLES = {
    "Ecuador": ("landslide-ecuador/lsl.csv", "lslpts", ["x", "y"], []),
    "Red River": (
        "red-river-2011/Red_River_Flood_Samples.csv",
        "Flood_Binary",
        ["FID", "POINT_X", "POINT_Y"],
        ["Soil_types", "Land_use_2"],
    ),
    "15,000 points": ("table-flood-15k/Flood_data.csv", "Class", ["POINT_X", "POINT_Y"], ["LULC"]),
}


def real_table(name, rows=None, coordinates=False):
    """With `rows`, so many, half of them flooded."""
    import pandas as pd

    path, label, dropped, categories = TABLES[name]
    frame = pd.read_csv(DATA / path, na_values=[-9999]).dropna(subset=label).sample(frac=1, random_state=0)
    if rows:
        frame = frame.groupby(label).head(rows // 2).sample(frac=1, random_state=0)
    factors = frame.drop(columns=[label] + dropped * (not coordinates))
    positions = [factors.columns.get_loc(category) for category in categories]
    return factors.to_numpy(np.float32), frame[label].to_numpy(np.int8), positions
