apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop-worker
spec:
  replicas: 2
  selector:
    matchLabels: { app: shop-worker }
  template:
    metadata:
      labels: { app: shop-worker }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # Longer than the grace, so that the worker can release what has not finished.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: shop:1
          args: ["worker", "run", "--grace", "20s", "--metrics", "0.0.0.0:9464"]
          envFrom:
            - secretRef: { name: shop } # holds BLACKOPS_DATABASE_URL
          env:
            - { name: BLACKOPS_LOG_FORMAT, value: json }
          resources:
            requests: { cpu: 100m, memory: 64Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          ports:
            - { name: metrics, containerPort: 9464 }
          # A rollout goes on only once the new worker has reached the database.
          readinessProbe:
            httpGet: { path: /health, port: metrics }
            periodSeconds: 5
          livenessProbe:
            httpGet: { path: /health/live, port: metrics }
            periodSeconds: 30
            timeoutSeconds: 5
