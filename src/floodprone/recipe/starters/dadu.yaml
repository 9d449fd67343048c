# The Dadu River basin: SVM, CART and a 1D CNN, on raw factors and on fuzzy membership values.
# Liu et al. (2021), Remote Sensing 13(23), 4945, doi:10.3390/rs13234945
title: The Dadu study's methods
dem: $dem
floods: $floods

# The study also had these. Give any that you have; without `rivers`, streams come from the DEM.
# layers:
#   rivers: {path: rivers.gpkg, measures: [distance]}
#   ndvi: {index: ndvi, bands: {red: red.tif, nir: nir.tif}}
#   m3dp: {path: daily_rain.nc, statistic: max, period: 3d, interpolate: kriging}
#   land_cover: {path: land_cover.tif, kind: categorical}
#   soil: {path: soil.tif, kind: categorical}
factors: [elevation, slope, aspect, twi, river_distance, layers]

sampling: {size: 485, ratio: 1}
validation: {scheme: spatial, folds: 5, split: [56, 14, 30]}
# protocol: as-published            # adds the scores that the paper's own procedure gives

# The study tuned by hand, and these are its settings. To search C and gamma instead, add to an svm:
#   tuner: {name: grid, space: {C: {low: 0.1, high: 1000, log: true, steps: 5},
#                               gamma: {low: 0.0001, high: 1, log: true, steps: 5}}}
models:
  - {model: svm, params: {C: 100, gamma: 0.1}, screening: &screens [information-gain, vif], map: true}
  - {model: svm, encoding: fmv, params: {C: 100, gamma: 0.001}, screening: *screens, map: true}
  - {model: cart, screening: *screens, map: true}
  - {model: cart, encoding: fmv, screening: *screens, map: true}
  - {model: cnn, screening: *screens, map: true}
  - {model: cnn, encoding: fmv, screening: *screens, map: true}
classes: {method: natural-breaks, count: 5}
