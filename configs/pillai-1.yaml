title: "Pillai et al., Table I: the data sets"
# Table II takes its data sets from here.
pipeline: papers
datasets:
  - name: reuters
    keep_words: 18157
    cost_scale: 1000
    note: Text features of our own, cut to the paper's number by information gain.
  - name: rcv1
    subsets: [rcv1-1, rcv1-2, rcv1-3, rcv1-4, rcv1-5]
    comparable: false
    note: The mean over five subsets, with 103 labels here and 101 in the paper.
  - name: ohsumed
    cost_scale: 1000
    comparable: false
    note: Wang et al.'s 23 disease categories, not the paper's heart-disease subtree.
  - name: tmc2007-500
    comparable: false
    note: 500 features, not the paper's 30,438.
  - yeast
  - scene
  - emotions
table:
  show: datasets
  published: pillai-1
  notes: ["The Ohsumed heart-disease subtree, which mlf cannot fetch, and the full TMC2007 are missing; configs/own/ runs them."]
