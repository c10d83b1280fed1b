{{- if .Values.guard.enabled }}
{{- /* Only Reprieve writes it, so `status` is no subresource and each change takes one write. */}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: outages.eviction.reprieve
  labels:
    {{- include "reprieve.labels" . | nindent 4 }}
spec:
  group: eviction.reprieve
  scope: Cluster
  names: {kind: Outage, listKind: OutageList, singular: outage, plural: outages}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Node, type: string, jsonPath: .spec.node}
        - {name: Zone, type: string, jsonPath: .status.zone, priority: 1}
        - {name: Began, type: string, jsonPath: .spec.began}
        - {name: Ended, type: string, jsonPath: .status.ended}
        - {name: How, type: string, jsonPath: .status.howEnded}
        - {name: Evicted, type: integer, jsonPath: .status.evicted}
        - {name: Kept, type: integer, jsonPath: .status.kept}
      schema:
        openAPIV3Schema:
          description: What Reprieve saw of one node's trouble. The guard counts pods' times from it.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [node, began]
              properties:
                node: {type: string}
                began:
                  description: When the node stopped being Ready, was tainted as silent, or got a taint that evicts a pod.
                  type: string
                  format: date-time
            status:
              type: object
              x-kubernetes-map-type: atomic
              properties:
                nodeUID: {type: string}
                zone: {type: string}
                ended: {type: string, format: date-time}
                howEnded:
                  description: One of recovered, emptied, node-deleted and unseen.
                  type: string
                readyChanged:
                  description: The last transition of the node's Ready condition.
                  type: string
                  format: date-time
                taintsWritten:
                  description: A write of the node's taints, by its managedFields.
                  type: string
                  format: date-time
                periods:
                  description: The node's NoExecute taints after each change of them, oldest first.
                  type: array
                  items:
                    type: object
                    properties:
                      since: {type: string, format: date-time}
                      seen:
                        description: If false, nobody saw the change, which may have come earlier.
                        type: boolean
                      taints:
                        type: array
                        items:
                          type: object
                          properties:
                            key: {type: string}
                            value: {type: string}
                            timeAdded: {type: string, format: date-time}
                flaps:
                  description: Not used. Outages from version 0.2.0 may have it.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                keptTimes:
                  description: Not used. Outages from version 0.2.0 may have it.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                pauses:
                  description: The first five Pauses that covered a pod on the node.
                  type: array
                  items: {type: string}
                evicted:
                  description: Pods that Kubernetes or Reprieve evicted.
                  type: integer
                kept:
                  description: Pods that came due and that a pause kept.
                  type: integer
                workloads:
                  description: The counts of the first 20 workloads, and of all others together.
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      evictedByKubernetes: {type: integer}
                      evictedByReprieve: {type: integer}
                      kept: {type: integer}
                      setAside: {type: integer}
                      first: {type: string, format: date-time}
                      last: {type: string, format: date-time}
                      lost:
                        description: Pods that went in spite of a pause, as when their Node was deleted.
                        type: integer
{{- end }}
