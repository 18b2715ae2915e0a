title: "Wang et al., Table I: the data sets"
# The other tables of Wang et al. take their data sets from here.
pipeline: papers
datasets:
  - bibtex
  - name: ohsumed
    note: >-
      The paper's 13,929 abstracts, with a random 20% for testing. The text features are our own,
      the same for every method; they may weight a text's first words more.
  - name: rcv1-1
    published: rcv1
    comparable: false
    note: 103 labels here, 101 in the paper.
table:
  show: datasets
  published: wang-1
  notes: ["The paper's IMDB, WISE and WIPO are missing: mlf cannot fetch them."]
