# The four deployments on a Ray cluster of your own: serve deploy deploy/serve.yaml
# Keep the kinds that you serve, here and in `kinds`. Each application is named after its kind.
# To listen beyond loopback, set EDGEWISE_SERVE_TOKEN on the cluster's nodes first.
http_options: {host: 127.0.0.1, port: 8000}
applications:
  - name: directory
    route_prefix: /
    import_path: edgewise.serving.deployments:directory_app
    args: {kinds: [node, link, graph, embedding]}
  - name: node
    route_prefix: /v1/node
    import_path: edgewise.serving.deployments:model_app
    args:
      kind: node
      models: [{reference: node@champion, names: [node@champion]}]
  - name: link
    route_prefix: /v1/link
    import_path: edgewise.serving.deployments:model_app
    args:
      kind: link
      models: [{reference: link@champion, names: [link@champion]}]
  - name: graph
    route_prefix: /v1/graph
    import_path: edgewise.serving.deployments:model_app
    args:
      kind: graph
      models: [{reference: graph@champion, names: [graph@champion]}]
  - name: embedding
    route_prefix: /v1/embedding
    import_path: edgewise.serving.deployments:model_app
    args:
      kind: embedding
      models: [{reference: embedding@champion, names: [embedding@champion]}]
