apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [kuberay.yaml]
configMapGenerator:
  - name: streamstyle-ray
    envs: [ray.env]
    options: {disableNameSuffixHash: true}
