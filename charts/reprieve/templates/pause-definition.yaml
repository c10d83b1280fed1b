{{- if .Values.guard.enabled }}
{{- /* Not in crds/, which Helm never upgrades and installs whatever the values are. */}}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pauses.eviction.reprieve
  labels:
    {{- include "reprieve.labels" . | nindent 4 }}
spec:
  group: eviction.reprieve
  scope: Cluster
  names: {kind: Pause, listKind: PauseList, singular: pause, plural: pauses}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Scheduled for, type: string, jsonPath: .spec.from}
        - {name: Begun, type: string, jsonPath: .status.begun, priority: 1}
        - {name: Until, type: string, jsonPath: .spec.until}
        - {name: Ended, type: string, jsonPath: .status.ended}
        - {name: Waiting, type: integer, jsonPath: .status.waiting}
        - {name: Spared, type: integer, jsonPath: .status.spared}
        - {name: Evicted, type: integer, jsonPath: .status.evictedAfterwards}
        - {name: By, type: string, jsonPath: .metadata.annotations.reprieve/paused-by, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Lost, type: integer, jsonPath: .status.lost}
        - {name: Reason, type: string, jsonPath: .spec.reason}
      schema:
        openAPIV3Schema:
          description: Stops taints from evicting the pods that it covers.
          type: object
          # A pause that stopped without ending would leave no record of the pods that it had kept.
          x-kubernetes-validations:
            - rule: >-
                !has(self.spec.from) || has(oldSelf.status) && has(oldSelf.status.ended) ||
                has(oldSelf.spec.from) && (self.spec.from <= oldSelf.spec.from ||
                  !has(oldSelf.status) || !has(oldSelf.status.begun))
              message: this Pause has begun, so spec.from cannot put it off. Resume it, and make another
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: A pod is covered if all that is given holds. With nothing, every pod is.
              type: object
              default: {}
              x-kubernetes-validations:
                - rule: "!has(self.from) || !has(self.until) || self.from < self.until"
                  message: until must be after from
              properties:
                reason:
                  description: Why, for whoever finds it.
                  type: string
                  maxLength: 1024
                from:
                  description: When it begins, in UTC. Without it, at once.
                  type: string
                  format: date-time
                  pattern: '^[0-9-]{10}T[0-9:]{8}([.][0-9]+)?Z$'
                until:
                  description: When it ends, in UTC. Without it, when someone resumes.
                  type: string
                  format: date-time
                  pattern: '^[0-9-]{10}T[0-9:]{8}([.][0-9]+)?Z$'
                {{- include "reprieve.pauseSelection" . | nindent 16 }}
                except:
                  description: Pods that match any entry are not covered. An empty entry matches none.
                  type: array
                  maxItems: 100
                  items:
                    type: object
                    properties:
                      {{- include "reprieve.pauseSelection" . | nindent 22 }}
                      nodeTaints:
                        description: >-
                          Pods on a node that has a taint with one of these keys, of any effect.
                          A * stands for any run of characters.
                        type: array
                        minItems: 1
                        maxItems: 64
                        items: {type: string, maxLength: 317, pattern: '^[A-Za-z0-9*/_.-]+$'}
            status:
              type: object
              properties:
                begun:
                  description: Of a Pause with spec.from, when it began. Until then it is only scheduled.
                  type: string
                  format: date-time
                  pattern: '^[0-9-]{10}T[0-9:]{8}([.][0-9]+)?Z$'
                ended:
                  description: When it was resumed, cancelled or ran out. From then on it is only a record.
                  type: string
                  format: date-time
                  pattern: '^[0-9-]{10}T[0-9:]{8}([.][0-9]+)?Z$'
                endedBy:
                  description: Who resumed it. Absent if it ran out.
                  type: string
                  maxLength: 1024
                healthy:
                  description: >-
                    Of an automatic pause: when its group was found healthy again, after which
                    another may begin.
                  type: string
                  format: date-time
                  pattern: '^[0-9-]{10}T[0-9:]{8}([.][0-9]+)?Z$'
                nodesDeleted:
                  description: >-
                    Of an automatic pause: when the last node that it waited for was deleted, without
                    having recovered.
                  type: string
                  format: date-time
                  pattern: '^[0-9-]{10}T[0-9:]{8}([.][0-9]+)?Z$'
                down:
                  description: Of an automatic pause, the failure that it is for.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    nodes:
                      description: The nodes that were down under it, and have not recovered.
                      type: array
                      items: {type: string}
                    taints:
                      description: The keys of the taints that made Ready nodes count as down.
                      type: array
                      items: {type: string}
                    threshold:
                      description: The group is healthy once fewer nodes than this are left.
                      type: integer
                      format: int64
                waiting:
                  description: Pods that are due now, and stay because of it.
                  type: integer
                  format: int64
                  minimum: 0
                spared:
                  description: Pods that came due while it covered them.
                  type: integer
                  format: int64
                  minimum: 0
                evictedAfterwards:
                  description: Those of them that were still due when it ended, and went.
                  type: integer
                  format: int64
                  minimum: 0
                lost:
                  description: Pods that went although it covered them, as when their Node was deleted.
                  type: integer
                  format: int64
                  minimum: 0
{{- end }}
