# The graph autoencoder of Kipf and Welling on CiteSeer: two GCN layers and a dot product, with every edge in view.
task: link_prediction
model: GCN
data: {path: ../data/planetoid/CiteSeer}
train_config: {epochs: 200, early_stop_patience: 0, lr: 0.003}
algo_config: {num_layers: 2, hidden_dim: 128, embedding_dim: 64, dropout: 0, edge_mask: 0, decoder: dot}
