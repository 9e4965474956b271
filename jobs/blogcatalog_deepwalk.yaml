# DeepWalk on BlogCatalog, which is node2vec without a bias: 80 walks of 40 from each node.
task: pretrain
method: node2vec
data: {edges: ../data/blogcatalog/edges.csv.gz}
train_config: {epochs: 8}
algo_config: {embedding_dim: 128, walks_per_node: 10, walk_length: 40, context_size: 10, num_negative_samples: 5}
