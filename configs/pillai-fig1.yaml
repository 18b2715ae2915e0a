title: "Pillai et al., Fig. 1: micro-F during one run on Reuters"
pipeline: papers
datasets: [{name: reuters, keep_words: 18157, cost_scale: 1000}]
methods: # the first seed of Table II
  micro-F:
    model: microf
    learner: svmperf
    holdout: 0.2
    cost: [0.1, 1, 10, 100, 1000]
    standardize: false
    lead: 0
    objective: micro-f
table:
  measure: micro_f1
  counts: [loops, updates]
  plots: [trace]
