title: "Wang et al., Table III: model size and features used"
extends: wang-1.yaml
methods: # the columns Standard and L of Table II
  BR L2: {model: br, l1_ratio: 0, decode: mode, calibration: none}
  BR L1L2: {model: br, decode: mode, calibration: none}
  CBM L2: {model: cbm, l1_ratio: 0, decode: mode, calibration: none}
  CBM L1L2: {model: cbm, decode: mode, calibration: none, seeds: [0, 1, 2]}
table:
  show: sizes
  columns: [L2, L1L2]
  published: wang-3
  plots: [size]
  notes:
    - Our CBM tunes a pull toward BR (blend), which the paper's does not have.
    - "The paper's IMDB, WISE and WIPO are missing: mlf cannot fetch them."
