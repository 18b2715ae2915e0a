title: "Wang et al., Table II: L1 (L), support inference (S), calibration (C) and GFM (G)"
extends: wang-1.yaml
methods:
  BR Standard: {model: br, l1_ratio: 0, decode: mode, calibration: none}
  BR SG: {model: br, l1_ratio: 0, decode: gfm-support, calibration: none}
  BR L: {model: br, decode: mode, calibration: none}
  BR LS: {model: br, decode: support-mode, calibration: none}
  BR LG: {model: br, decode: gfm-samples, calibration: none, seeds: [0, 1, 2]}
  BR LSG: {model: br, decode: gfm-support, calibration: none}
  BR LSCG: {model: br, decode: gfm, calibration: pooled}
  BR LSCG per-size: {model: br, decode: gfm, calibration: per-size}
  CRF LS: {model: crf, l1_ratio: 0, decode: support-mode, calibration: none}
  CRF LSG: {model: crf, l1_ratio: 0, decode: gfm-support, calibration: none}
  CRF LSCG: {model: crf, l1_ratio: 0, decode: gfm, calibration: pooled}
  CRF LSCG per-size: {model: crf, l1_ratio: 0, decode: gfm, calibration: per-size}
  PCC Standard: {model: pcc, l1_ratio: 0, decode: mode, calibration: none}
  PCC SG: {model: pcc, l1_ratio: 0, decode: gfm-support, calibration: none}
  PCC L: {model: pcc, decode: mode, calibration: none}
  PCC LS: {model: pcc, decode: support-mode, calibration: none}
  PCC LG: {model: pcc, decode: gfm-samples, calibration: none, seeds: [0, 1, 2]}
  PCC LSG: {model: pcc, decode: gfm-support, calibration: none}
  PCC LSCG: {model: pcc, decode: gfm, calibration: pooled}
  PCC LSCG per-size: {model: pcc, decode: gfm, calibration: per-size}
  CBM Standard: {model: cbm, l1_ratio: 0, decode: mode, calibration: none, seeds: [0, 1, 2]}
  CBM SG: {model: cbm, l1_ratio: 0, decode: gfm-support, calibration: none, seeds: [0, 1, 2]}
  CBM L: {model: cbm, decode: mode, calibration: none, seeds: [0, 1, 2]}
  CBM LS: {model: cbm, decode: support-mode, calibration: none, seeds: [0, 1, 2]}
  CBM LG: {model: cbm, decode: gfm-samples, calibration: none, seeds: [0, 1, 2]}
  CBM LSG: {model: cbm, decode: gfm-support, calibration: none, seeds: [0, 1, 2]}
  CBM LSCG: {model: cbm, decode: gfm, calibration: pooled, seeds: [0, 1, 2]}
  CBM LSCG per-size: {model: cbm, decode: gfm, calibration: per-size, seeds: [0, 1, 2]}
  Plain CBM Standard:
    <<: &plain {model: cbm, n_components: 20, blend: 0, scale_penalty: false, calibration: none, seeds: [0, 1, 2]}
    l1_ratio: 0
    decode: mode
  Plain CBM SG: {<<: *plain, l1_ratio: 0, decode: gfm-support}
  Plain CBM L: {<<: *plain, decode: mode}
  Plain CBM LS: {<<: *plain, decode: support-mode}
  Plain CBM LG: {<<: *plain, decode: gfm-samples}
  Plain CBM LSG: {<<: *plain, decode: gfm-support}
  Plain CBM LSCG: {<<: *plain, decode: gfm, calibration: pooled}
  Plain CBM LSCG per-size: {<<: *plain, decode: gfm, calibration: per-size}
table:
  columns: [Standard, SG, L, LS, LG, LSG, LSCG, LSCG per-size]
  published: wang-2
  published_as: {Plain CBM: CBM}
  notes:
    - >-
      Plain CBM is the paper's model, with the 20 components that the sizes in its Table III imply.
      CBM is ours, which tunes their number and a pull toward BR, and scales each one's penalty by
      the root of its share of the rows.
    - >-
      On ohsumed, Plain CBM Standard is about three points below the paper's. The likely cause is that
      20 components without L1 overfit our features, which outnumber the paper's: it validates at
      65.7, and our CBM, which chose 5 components and the pull, at 68.4 (seed 0).
    - The CBMs' mode is never the empty set, which no training row has. BR's and the PCC's can be.
    - >-
      Where the features' values are below 1, as on ohsumed and rcv1-1, our PCC scales its label
      inputs down to their size; the paper's takes them as 0 or 1.
    - >-
      The CBMs try λ at its start, doubled and halved only, and in some runs the score is still rising
      at an end of these.
    - Each column is tuned for its own decision rule. As in the paper, the CRF has no L1.
    - LSCG pools all set sizes in one calibration; the last column, which the paper lacks, fits one for each size.
    - "The paper's IMDB, WISE and WIPO are missing: mlf cannot fetch them."
