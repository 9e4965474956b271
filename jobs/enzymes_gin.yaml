# A 3-layer GIN with layer norm on the first of ENZYMES' ten folds. train_config.split.index picks another.
task: graph_classification
model: GIN
data: {path: ../data/tu/ENZYMES}
train_config: {epochs: 100, lr: 0.003, batch_size: 32, split: {folds: 10, index: 0}}
algo_config: {num_layers: 3, hidden_dim: 64, norm_type: layer_norm, dropout: 0.1}
