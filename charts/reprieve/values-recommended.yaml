# The install that suits any cluster. It shortens no pod's time, and names no cloud's labels.
guard:
  enabled: true
  fencing: true
reconcile:
  enabled: true
policy:
  defaults:
    # A Deployment's pod on a failed node gets a spare elsewhere, and is not evicted any sooner.
    replaceAfter: 20s
    # If the node keeps failing, the spare stays until the node has been well for this long.
    countFlapsWithin: 10m
  rules:
    # An evicted pod is not replaced until its node returns or is fenced, so waiting costs nothing.
    - name: stateful
      match: {ownerKinds: [StatefulSet]}
      evictAfter: 1h
  guard:
    # A machine that the cloud reports as off frees its pods at once.
    fenceOn: [node.cloudprovider.kubernetes.io/shutdown]
    autoPause:
      # Someone has put a NoExecute taint on 40% of all nodes, and they are healthy.
      - {name: mistaken-taint, whenDown: 40%, for: 1h, ignoreTaints: [not-ready, unreachable]}
