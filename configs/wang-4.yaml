title: "Wang et al., Table IV: the CRF without and with label pairs"
extends: wang-1.yaml
methods:
  CRF without pairs S: {model: crf, l1_ratio: 0, pairs: false, decode: support-mode, calibration: none}
  CRF without pairs SG: {model: crf, l1_ratio: 0, pairs: false, decode: gfm-support, calibration: none}
  CRF with pairs S: {model: crf, l1_ratio: 0, decode: support-mode, calibration: none}
  CRF with pairs SG: {model: crf, l1_ratio: 0, decode: gfm-support, calibration: none}
table:
  columns: [S, SG]
  published: wang-4
  plots: []
  notes:
    - S predicts the most probable set of the support, and SG uses GFM.
    - "The paper's IMDB, WISE and WIPO are missing: mlf cannot fetch them."
