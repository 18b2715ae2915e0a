# For the sets that mlf cannot fetch. Set the paths, and delete the sets that you lack.
title: "Pillai et al., Table II, on your copies of the Ohsumed subtree and TMC2007"
extends: ../pillai-2.yaml
datasets:
  - name: ohsumed-heart
    train: data/ohsumed-heart-train.jsonl
    test: data/ohsumed-heart-test.jsonl
    keep_words: 17341
  - {name: tmc2007, train: data/tmc2007_train.svm.bz2, test: data/tmc2007_test.svm.bz2}
