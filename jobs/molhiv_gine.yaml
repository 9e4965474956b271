# GINE on the whole of ogbg-molhiv and its scaffold split, with two Ray Train workers.
task: graph_classification
model: GINE
data: {path: ../data/ogb/ogbg_molhiv}
resources: {workers: 2}
