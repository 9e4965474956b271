# Link prediction on CiteSeer, with 85% of the edges for training, 5% for validation and 10% for the test.
task: link_prediction
model: GCN
data: {path: ../data/planetoid/CiteSeer}
