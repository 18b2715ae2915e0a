datasets: [{name: notes, train: train.csv, test: test.csv}]
table: {show: datasets}
