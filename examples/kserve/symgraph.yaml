apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: symgraph
spec:
  annotations:
    prometheus.kserve.io/path: /metrics
    prometheus.kserve.io/port: "8080"
  supportedModelFormats:
    - name: symgraph
  protocolVersions: [v2]
  containers:
    - name: kserve-container
      image: symgraph:latest # replace with where you pushed it
      args: ["serve", "{{.Name}}=/mnt/models", "--host=0.0.0.0", "--port=8080"]
      ports:
        - containerPort: 8080
      readinessProbe:
        httpGet: {path: /v2/health/ready, port: 8080}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        runAsNonRoot: true
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: digits
spec:
  predictor:
    model:
      runtime: symgraph
      modelFormat: {name: symgraph}
      protocolVersion: v2
      storageUri: pvc://models/digits # a copy of examples/digits
      args: ["--shape=1x1x8x8", "--max-memory=256M", "--max-buffered=128M"]
      resources:
        requests: {cpu: "2", memory: 2Gi}
        limits: {cpu: "2", memory: 2Gi}
