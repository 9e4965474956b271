# Vectors for Cora's nodes. To classify with them:
#   edgewise train jobs/cora_gcn.yaml data.feature_source=embedding upstream_model_id=MODEL_ID
task: pretrain
method: node2vec
data: {path: ../data/planetoid/Cora}
