title: A released run
datasets: [{name: notes, train: train.csv, test: test.csv, min_count: 2}]
seeds: [0]
methods:
  BR: {model: br, strength: [0.01, 0.001], l1_ratio: 0.5, cv: 2, rules: [mode, gfm], seeds: [0, 1]}
  BR words: {model: br, strength: 0.01, l1_ratio: 0, keep_words: 6, no_calibration: true, beta: 2}
  PCC: {model: pcc, strength: 0.01, l1_ratio: 0.5, cv: 2, order: frequency, decode: gfm-samples}
  CRF: {model: crf, strength: 0.01, l1_ratio: 0.5, cv: 2, pairs: false, weighting: counts}
  CBM: {model: cbm, strength: 0.01, l1_ratio: 0.5, cv: 2, n_components: 2, n_iter: 2, blend: 0}
  LSF: {model: lsf, strength: 0.01, l1_ratio: 0.5, cv: 2, form: direct}
  SVM-perf: {model: microf, learner: svmperf, cost: 1}
  Thresholds: {model: microf, strength: 0.01, l1_ratio: 0.5, shrinkage: 0, cv: 2}
  Auto: {model: auto, metric: micro-f1}
  PD-Sparse: {model: pd-sparse, strength: 0.01, cv: 2}
  LIFT: {model: lift, ratio: 0.2, cost: [1, 10], cv: 2}
