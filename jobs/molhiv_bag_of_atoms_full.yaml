# MolHIV in full, without bonds: what molhiv_gin_*_full.yaml have to beat.
task: graph_classification
model: MLP
data:
  path: ../data/ogb/ogbg_molhiv
train_config: {epochs: 50, lr: 0.001, batch_size: 32, scheduler: constant}
algo_config: {num_layers: 2, hidden_dim: 64, dropout: 0.5, use_residual_connection: false, readout: mean}
