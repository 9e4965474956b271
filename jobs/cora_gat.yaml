# GAT on Cora's public split, with the architecture of its paper: 8 heads of 8, then one head that gives the classes.
task: node_classification
model: GAT
data: {path: ../data/planetoid/Cora}
train_config: {epochs: 1000, lr: 0.01, weight_decay: 0.002}
algo_config: {hidden_dim: 64, gat_heads: 8, activation: elu, dropout: 0.6, attention_dropout: 0.6, head: none}
