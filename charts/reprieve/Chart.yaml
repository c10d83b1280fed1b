apiVersion: v2
name: reprieve
description: An admission webhook that decides how long pods stay on a failed or tainted node
type: application
# The program and its packages take their version from here too.
version: &version 0.3.0
appVersion: *version
# The suffix admits managed clusters' versions, such as v1.29.4-eks-1.
kubeVersion: ">=1.29.0-0"
keywords: [admission, webhook, tolerations, taints, eviction]
