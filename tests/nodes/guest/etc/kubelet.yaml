apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
authentication:
  x509: {clientCAFile: /etc/kubernetes/ca.crt}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
# There is no DNS.
resolvConf: ""
clusterDNS: [10.96.0.10]
# The machine is slow and small, and an image that it dropped could not be pulled again.
runtimeRequestTimeout: 5m
evictionHard: {memory.available: 20Mi}
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
