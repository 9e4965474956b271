# Holds the data under data/, and the workspace with its MLflow store under state/.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: edgewise
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
