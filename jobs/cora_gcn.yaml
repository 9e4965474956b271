# GCN on Cora's public split. Paths in jobs/ expect the data sets in data/, beside this folder.
task: node_classification
model: GCN
data: {path: ../data/planetoid/Cora}
