# A sweep on Kubernetes, through the KubeRay operator: kubectl apply -f rayjob.yaml
# This file has never been launched. docs/cluster.md says what it needs.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: taxotune
spec:
  # The volume below holds the data, the encoders and the results.
  entrypoint: taxotune sweep /shared/train.csv --out /shared/run --resume --address auto --gpus 2 --budget 1h
  shutdownAfterJobFinishes: true
  # Each retry gets a new cluster, on which --resume goes on.
  backoffLimit: 3
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    headGroupSpec:
      # The other two CPUs are for the sweep itself.
      rayStartParams: {num-cpus: "2", disable-usage-stats: "true"}
      template:
        spec:
          containers:
            - name: head
              # An image of yours, in which `pip install ".[cluster]"` has run.
              image: &image EDIT-ME
              env: &env
                - {name: HF_HOME, value: /shared/huggingface}
                - {name: RAY_worker_niceness, value: "0"}
              volumeMounts: &mounts [{name: shared, mountPath: /shared}]
              resources:
                limits: {cpu: 4, memory: 16Gi}
          volumes: &volumes
            # A claim with the access mode ReadWriteMany.
            - {name: shared, persistentVolumeClaim: {claimName: taxotune}}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: *image
                env: *env
                volumeMounts: *mounts
                resources:
                  limits: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}
            volumes: *volumes
