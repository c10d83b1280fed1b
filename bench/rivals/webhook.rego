# The same injection as webhook.go. OPA answers a POST to / with system.main.
package system

taints := {"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"}

state := `{"v":1,"rule":"shop","set":{"not-ready":60,"unreachable":60}}`

seconds := [{"op": "add", "path": path, "value": 60} |
	some i, entry in input.request.object.spec.tolerations
	entry.key in taints
	entry.operator == "Exists"
	entry.effect == "NoExecute"
	entry.tolerationSeconds == 300
	path := sprintf("/spec/tolerations/%d/tolerationSeconds", [i])
]

parent := [{"op": "add", "path": "/metadata/annotations", "value": {}} |
	not input.request.object.metadata.annotations
]

record := [{"op": "add", "path": "/metadata/annotations/reprieve~1state", "value": state}]

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": {
		"uid": input.request.uid,
		"allowed": true,
		"patchType": "JSONPatch",
		"patch": base64.encode(json.marshal(array.concat(seconds, array.concat(parent, record)))),
	},
}
