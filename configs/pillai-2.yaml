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
    - >-
      C is from 0.1 to 1000, as in the paper, but 1000 times that on reuters and ohsumed. The paper's
      tf-idf is not said to be normalised; such rows of reuters are about 40 long, ours 1, and C goes
      with the square.
    - >-
      On rcv1, the paper's grid is used on the published features, whose rows have length 1. It ends
      too low for them: 88% of the labels choose the highest C, and the macro-F row, at precision 42
      and recall 84, falls below the paper's. With 1000 times the grid, that row rises from 58.0
      to 72.2 on the first subset.
    - >-
      Retraining starts from the macro-F row. On reuters ours is above the paper's, which leaves
      fewer classifiers to replace.
    - >-
      mlf optimize-microf, which the paper lacks, is that command's default on all training rows.
      It has other features: it standardises dense ones and may weight a text's first words more.
    - "The Ohsumed heart-disease subtree, which mlf cannot fetch, and the full TMC2007 are missing; configs/own/ runs them."
