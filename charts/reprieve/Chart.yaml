apiVersion: v2
name: reprieve
description: An admission webhook that decides how long pods stay on a failed or tainted node
type: application
version: 0.1.0
appVersion: 0.1.0
# The suffix admits managed clusters' versions, such as v1.29.4-eks-1.
kubeVersion: ">=1.29.0-0"
keywords: [admission, webhook, tolerations, taints, eviction]
