title: "Wang et al., Table III: model size and features used"
extends: wang-1.yaml
methods: # the columns Standard and L of Table II
  BR L2: {model: br, l1_ratio: 0, decode: mode, calibration: none}
  BR L1L2: {model: br, decode: mode, calibration: none}
  Plain CBM L2:
    <<: &plain {model: cbm, n_components: 20, blend: 0, scale_penalty: false, calibration: none, seeds: [0, 1, 2]}
    l1_ratio: 0
    decode: mode
  Plain CBM L1L2: {<<: *plain, decode: mode}
table:
  show: sizes
  columns: [L2, L1L2]
  published: wang-3
  published_as: {Plain CBM: CBM}
  plots: [size]
  notes:
    - >-
      Both CBMs are the paper's model with 20 components, which its sizes imply: they are 18 to 19
      times BR's on these sets. Ours stores no weights for a label that a component all but lacks.
    - The paper's sizes are those of its files, so only the percentages compare.
    - >-
      An L1L2 model's size and features follow the penalty that tuning chose for instance-F1; the paper does not
      give its own. A share below the paper's is a smaller model, and its score is in Table II.
    - "The paper's IMDB, WISE and WIPO are missing: mlf cannot fetch them."
