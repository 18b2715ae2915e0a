title: mlf auto, with one search for three measures
datasets:
  [bibtex, ohsumed, rcv1-1, reuters, yeast, scene, emotions,
   nlupp-banking, goemotions, brighter-chn, brighter-deu, hoc, delicious]
methods:
  auto instance-f1: {model: auto}
  auto micro-f1: {model: auto, metric: micro-f1}
  auto macro-f1: {model: auto, metric: macro-f1}
  train-br: {model: br}
table:
  measure: [instance_f1, micro_f1, macro_f1]
