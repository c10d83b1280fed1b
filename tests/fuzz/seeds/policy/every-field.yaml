apiVersion: reprieve/v1
kind: Policy
mode: warn
builtinSeconds: {not-ready: 300, unreachable: "60"}
exemptNamespaces: [kube-system]
exemptUsers: ["system:*"]
defaults: &usual
  evictAfter: 5m
rules:
  - name: databases
    match:
      namespaces: [db, "team-*"]
      namespaceSelector: {matchLabels: {env: prod}}
      podSelector: {matchExpressions: [{key: app, operator: In, values: [postgres]}]}
      ownerKinds: [StatefulSet]
    evictAfter: {not-ready: 1h, unreachable: never, example.com/a: 10m}
    min: 30s
    max: 24h
  - <<: *usual
    name: edge
    match: {nodeSelector: {matchLabels: {pool: edge}}, priorityClasses: [critical]}
    hold: true
checks:
  negative: warn
