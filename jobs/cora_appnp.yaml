# APPNP on Cora's public split: a perceptron of two layers, and ten steps of propagation.
task: node_classification
model: APPNP
data: {path: ../data/planetoid/Cora}
train_config: {epochs: 1000, early_stop_patience: 200, weight_decay: 0.01}
algo_config: {hidden_dim: 64, dropout: 0.7, feature_scaling: none, head: linear}
