# Splits a fleet over four pods. It needs an image with mcp-assay and your servers' runtimes, a Secret
# `mcp-servers` that holds servers.json, and a ReadWriteMany claim `mcp-assay-shards`.
# When the Job has ended, run `mcp-assay report /shards --html fleet.html` where that claim is mounted.
apiVersion: batch/v1
kind: Job
metadata:
  name: mcp-assay-fleet
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 1
  activeDeadlineSeconds: 3600
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: shard
          image: registry.example/mcp-assay:0.1.0
          command: [sh, -c]
          args:
            # Kubernetes counts from 0. A shard is done once it has a report; the merged one decides.
            - |
              index=`expr "$JOB_COMPLETION_INDEX" + 1`
              rm -f "/shards/$index.json"
              mcp-assay check --servers /config/servers.json --shard "$index/4" --json "/shards/$index.json"
              test -s "/shards/$index.json"
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: shards, mountPath: /shards}
      volumes:
        - name: config
          secret: {secretName: mcp-servers}
        - name: shards
          persistentVolumeClaim: {claimName: mcp-assay-shards}
