# For the sets that results/ lacks. mlf fetches TMC2007; set the other's paths, or delete it.
title: "Pillai et al., Table II, on your copy of the Ohsumed subtree and on TMC2007"
extends: ../pillai-2.yaml
datasets:
  - name: ohsumed-heart
    train: data/ohsumed-heart-train.jsonl
    test: data/ohsumed-heart-test.jsonl
    keep_words: 17341
    cost_scale: 1000
  - tmc2007
