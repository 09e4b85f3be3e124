# In place of cronjob.yaml, or beside it. Replicas need no leader.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop-scheduler
spec:
  replicas: 2
  selector:
    matchLabels: { app: shop-scheduler }
  template:
    metadata:
      labels: { app: shop-scheduler }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # Longer than the grace, so that the scheduler can release what has not finished.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: scheduler
          image: shop:1
          args: ["schedule", "daemon", "--grace", "20s", "--metrics", "0.0.0.0:9464"]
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
          # A rollout goes on only once the new scheduler has reached the database.
          readinessProbe:
            httpGet: { path: /health, port: metrics }
            periodSeconds: 5
          livenessProbe:
            httpGet: { path: /health/live, port: metrics }
            periodSeconds: 30
            timeoutSeconds: 5
