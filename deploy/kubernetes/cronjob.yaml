apiVersion: batch/v1
kind: CronJob
metadata:
  name: shop-schedule
spec:
  # Always every minute: the schedules and their zones are in the application.
  schedule: "* * * * *"
  # Runs may overlap. With Forbid, one slow inline handler would hold up every schedule.
  concurrencyPolicy: Allow
  startingDeadlineSeconds: 50
  jobTemplate:
    spec:
      # Exit code 1 may mean that a handler failed, which is on record. The next run carries on.
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: schedule
              image: shop:1
              args: ["schedule", "run"]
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
