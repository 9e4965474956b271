# GIN with sum readout on MolHIV on 1,500 / 400 / 400 of its graphs.
task: graph_classification
model: GIN
data:
  path: ../data/ogb/ogbg_molhiv
  sample: {train: 1500, val: 400, test: 400}
train_config: {epochs: 50, lr: 0.001, batch_size: 32, scheduler: constant}
algo_config: {num_layers: 2, hidden_dim: 64, dropout: 0.5, use_residual_connection: false, readout: sum}
