# Needs the KubeRay operator, the image in a registry, and four secrets. See docs/deployment.md.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: streamstyle
spec:
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"  # so that no worker is placed here
      include-dashboard: "false"
      node-manager-port: "6380"
      object-store-memory: "83886080"
    template:
      spec:
        automountServiceAccountToken: false
        enableServiceLinks: false
        securityContext: &pod-security
          runAsNonRoot: true
          runAsUser: 10001
          runAsGroup: 10001
          fsGroup: 10001
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: ray
            image: &image streamstyle:0.1.0
            envFrom: &ray-settings
              - configMapRef: {name: streamstyle-ray}
              - secretRef: {name: streamstyle-ray-token}
            securityContext: &container-security
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities: {drop: [ALL]}
            # KubeRay's own probes ask the dashboard, which is off.
            readinessProbe: &node-is-up
              tcpSocket: {port: 6380}
            livenessProbe: &node-stays-up
              tcpSocket: {port: 6380}
              initialDelaySeconds: 120
            resources:
              requests: {cpu: 500m, memory: 1Gi}
              limits: {memory: 2Gi}
            volumeMounts:
              - &tmp-mount {name: tmp, mountPath: /tmp}
        volumes:
          - &tmp {name: tmp, emptyDir: {}}
  workerGroupSpecs:
    # A pod for each worker. The kernels outlive a worker's restart, but not its pod.
    - groupName: workers
      replicas: 4
      minReplicas: 4
      maxReplicas: 4
      rayStartParams:
        num-cpus: "1"
        node-manager-port: "6380"
        object-store-memory: "83886080"
      template:
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext: *pod-security
          containers:
            - name: ray
              image: *image
              envFrom: *ray-settings
              # KubeRay's wait-gcs-ready container copies a worker's `env`, but not its `envFrom`.
              env:
                - &auth-mode {name: RAY_AUTH_MODE, value: token}
                - &auth-token
                  name: RAY_AUTH_TOKEN
                  valueFrom:
                    secretKeyRef: {name: streamstyle-ray-token, key: RAY_AUTH_TOKEN}
              securityContext: *container-security
              readinessProbe: *node-is-up
              livenessProbe: *node-stays-up
              resources:
                requests: {cpu: 1500m, memory: 2Gi}
                limits: {memory: 4Gi}
              volumeMounts:
                - *tmp-mount
                - {name: kernels, mountPath: /var/cache/streamstyle}
                - &key-mount {name: key, mountPath: /keys/service, readOnly: true}  # here only for --connect
          volumes:
            - *tmp
            - {name: kernels, emptyDir: {}}
            - &key {name: key, secret: {secretName: streamstyle-key, defaultMode: 288}}  # 0440
    # The front must run on a Ray node, so it starts one that takes no workers.
    - groupName: front
      replicas: 1
      minReplicas: 1
      maxReplicas: 1
      rayStartParams: {}
      template:
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext: *pod-security
          containers:
            - name: ray
              image: *image
              command: [bash, -ec]
              args:
                - |
                  ray start --address="$RAY_ADDRESS" --num-cpus=0 --object-store-memory=83886080
                  exec streamstyle serve --ray "$RAY_ADDRESS"
              envFrom: *ray-settings
              env:
                - *auth-mode
                - *auth-token
                - {name: STREAMSTYLE_WORKERS, value: "4"}
                - {name: STREAMSTYLE_WORKER_CPUS, value: "1"}
                - {name: STREAMSTYLE_FRAMES, value: "tcp://0.0.0.0:5555"}
                - {name: STREAMSTYLE_ESTIMATES, value: "tcp://0.0.0.0:5556"}
                - {name: STREAMSTYLE_KEY, value: /keys/service/service.key_secret}
                - {name: STREAMSTYLE_ALLOW, value: /keys/clients}
              ports:
                - {name: frames, containerPort: 5555}
                - {name: estimates, containerPort: 5556}
              securityContext: *container-security
              # Not `streamstyle status`: one lost worker must not take the others out of service.
              readinessProbe:
                tcpSocket: {port: 5555}
              livenessProbe:
                tcpSocket: {port: 5556}
                initialDelaySeconds: 120
              resources:
                requests: {cpu: "2", memory: 1Gi}
                limits: {memory: 3Gi}
              volumeMounts:
                - *tmp-mount
                - *key-mount
                - {name: clients, mountPath: /keys/clients, readOnly: true}
          volumes:
            - *tmp
            - *key
            - {name: clients, secret: {secretName: streamstyle-clients}}
---
apiVersion: v1
kind: Service
metadata:
  name: streamstyle
spec:
  selector: {ray.io/cluster: streamstyle, ray.io/group: front}
  ports:
    - {name: frames, port: 5555}
    - {name: estimates, port: 5556}
---
# Ray's ports are for its own pods. Everyone else may reach only the two that ask for a key.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: streamstyle
spec:
  podSelector:
    matchLabels: {ray.io/cluster: streamstyle}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {ray.io/cluster: streamstyle}
    - ports: [{port: 5555}, {port: 5556}]
---
# One counter, since two would write each period twice. Its volume keeps the table through restarts.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: streamstyle-counter
spec:
  serviceName: streamstyle-counter
  replicas: 1
  selector:
    matchLabels: &counter {app: streamstyle-counter}
  template:
    metadata:
      labels: *counter
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: counter
          image: streamstyle:0.1.0
          command: [streamstyle, count]
          env:
            - {name: STREAMSTYLE_FROM, value: "tcp://streamstyle:5556"}
            - {name: STREAMSTYLE_OUT, value: /counts/counts.csv}
            - {name: STREAMSTYLE_EVERY, value: 1h}
            - {name: STREAMSTYLE_TIMEZONE, value: UTC}
            - {name: STREAMSTYLE_KEY, value: /keys/counter/counter.key_secret}
            - {name: STREAMSTYLE_SERVER_KEY, value: /keys/counter/service.key}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 512Mi}
          volumeMounts:
            - {name: key, mountPath: /keys/counter, readOnly: true}
            - {name: counts, mountPath: /counts}
      volumes:
        - {name: key, secret: {secretName: streamstyle-counter, defaultMode: 288}}  # 0440
  volumeClaimTemplates:
    - metadata: {name: counts}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
