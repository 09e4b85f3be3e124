# Before each deploy, delete the last one and run this to its end. It is safe to run twice.
apiVersion: batch/v1
kind: Job
metadata:
  name: shop-migrate
spec:
  backoffLimit: 3
  ttlSecondsAfterFinished: 600
  template:
    spec:
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: migrate
          image: shop:1
          args: ["database", "migrate"]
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
