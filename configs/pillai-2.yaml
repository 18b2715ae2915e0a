title: "Pillai et al., Table II: micro-F by the measure that is optimised"
extends: pillai-1.yaml
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
methods:
  error rate: &protocol
    model: microf
    learner: svmperf
    holdout: 0.2
    cost: [0.1, 1, 10, 100, 1000]
    standardize: false
    lead: 0
    objective: error-rate
  macro-F: {<<: *protocol, objective: macro-f}
  micro-F: {<<: *protocol, objective: micro-f}
  mlf optimize-microf: {model: microf, seeds: [0]}
table:
  measure: micro_f1
  counts: [loops, updates]
  published: pillai-2
  plots: [time]
  notes:
    - The paper's rows train SVM-perf on a random 80% of the training rows and choose C on the rest.
    - mlf optimize-microf, which the paper lacks, is that command's default on all training rows.
    - "The Ohsumed heart-disease subtree and the full TMC2007 are missing: mlf cannot fetch them."
