# A deep residual SAGE on the first of minesweeper's ten stored splits.
task: node_classification
model: SAGE
data: {path: ../data/heterophilous/minesweeper.npz}
train_config: {epochs: 800, early_stop_patience: 0, scheduler: cosine}
algo_config: {num_layers: 15, hidden_dim: 48, dropout: 0.2, use_residual_connection: true, norm_type: batch_norm}
