title: "Wang et al., Table V: comparison with other methods"
extends: wang-1.yaml
methods:
  BR SVM + L2: {model: liblinear, loss: svm, penalty: l2}
  BR SVM + L1: {model: liblinear, loss: svm, penalty: l1}
  BR LR + L2: {model: liblinear, loss: logistic, penalty: l2}
  BR LR + L1: {model: liblinear, loss: logistic, penalty: l1}
  BR SVM + L2, tuned threshold: {model: liblinear, loss: svm, penalty: l2, tune_threshold: true}
  LIFT: {model: lift, seeds: [0, 1, 2]}
  SPEN + L2: {model: spen, seeds: [0, 1, 2]}
  PDsparse+L1L2: {model: pd-sparse, seeds: [0, 1, 2]}
  CFT: {model: cft}
  CLEMS: {model: clems, seeds: [0, 1, 2]}
  LSF: {model: lsf, decode: gfm-support, calibration: none}
  BR+LSCG: {model: br, decode: gfm, calibration: pooled}
  CRF+LSCG: {model: crf, l1_ratio: 0, decode: gfm, calibration: pooled}
  CBM+LSCG: {model: cbm, decode: gfm, calibration: pooled, seeds: [0, 1, 2]}
  Plain CBM+LSCG:
    {model: cbm, n_components: 20, blend: 0, scale_penalty: false, decode: gfm, calibration: pooled, seeds: [0, 1, 2]}
  LSF default: {model: lsf}
  CRF default: {model: crf}
  mlf auto: {model: auto, seeds: [0, 1, 2]}
table:
  published: wang-5
  published_as: {Plain CBM+LSCG: CBM+LSCG}
  plots: [size, time]
  notes:
    - Plain CBM is the paper's model and CBM is ours, as in Table II.
    - Our CLEMS regresses by ridge, where its authors use random forests.
    - Our LIFT tunes its SVMs' C, which its authors fix at 1.
    - The paper lacks the SVM with a tuned threshold and the last three rows.
    - The rows marked default are what mlf train gives, with the elastic net and the calibration that validates best.
    - "The paper's IMDB, WISE and WIPO are missing: mlf cannot fetch them."
