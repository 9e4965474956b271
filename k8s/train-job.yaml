# One training run on a Ray cluster of one pod, which is removed when the run ends.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: edgewise-train
spec:
  entrypoint: edgewise train jobs/molhiv_gine.yaml
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token}
    headGroupSpec:
      template:
        spec:
          securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
          containers:
            - name: ray-head
              image: edgewise
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: edgewise, mountPath: /home/edgewise/data, subPath: data, readOnly: true}
                - {name: edgewise, mountPath: /home/edgewise/state, subPath: state}
          volumes:
            - name: edgewise
              persistentVolumeClaim: {claimName: edgewise}
