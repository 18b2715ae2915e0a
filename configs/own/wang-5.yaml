# For the sets that mlf cannot fetch. Set the paths, and delete the sets that you lack.
# Where a set comes as one file, mlf split makes the two. Extend another table to get that one.
title: "Wang et al., Table V, on your copies of IMDB, WISE and WIPO"
extends: ../wang-5.yaml
datasets:
  - {name: imdb, train: data/imdb-train.csv, test: data/imdb-test.csv}
  - {name: wise, train: data/wise-train.svm, test: data/wise-test.svm}
  - {name: wipo, train: data/wipo-train.arff, test: data/wipo-test.arff}
