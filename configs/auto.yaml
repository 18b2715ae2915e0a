title: mlf auto, trained for each of two measures
datasets: [bibtex, ohsumed, rcv1-1, reuters, yeast, scene, emotions]
seeds: [0, 1, 2]
methods:
  auto instance-f1: {model: auto}
  auto micro-f1: {model: auto, metric: micro-f1}
