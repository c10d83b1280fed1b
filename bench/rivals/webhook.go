// The webhook that a user would write: net/http, and only the fields that it needs.
// Usage: webhook HOST:PORT CERT KEY
package main

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"slices"
	"strconv"
)

const (
	seconds = 60
	state   = `{"v":1,"rule":"shop","set":{"not-ready":60,"unreachable":60}}`
)

var taints = []string{"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"}

type toleration struct {
	Key      string `json:"key"`
	Operator string `json:"operator"`
	Effect   string `json:"effect"`
	Seconds  int64  `json:"tolerationSeconds"`
}

type pod struct {
	Metadata struct {
		Annotations *struct{} `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Tolerations []toleration `json:"tolerations"`
	} `json:"spec"`
}

type review struct {
	Request struct {
		UID    string `json:"uid"`
		Object pod    `json:"object"`
	} `json:"request"`
}

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

type response struct {
	UID       string `json:"uid"`
	Allowed   bool   `json:"allowed"`
	PatchType string `json:"patchType"`
	Patch     []byte `json:"patch"`
}

type answer struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Response   response `json:"response"`
}

func inject(object pod) (patch []operation) {
	for i, entry := range object.Spec.Tolerations {
		if slices.Contains(taints, entry.Key) && entry == (toleration{entry.Key, "Exists", "NoExecute", 300}) {
			path := "/spec/tolerations/" + strconv.Itoa(i) + "/tolerationSeconds"
			patch = append(patch, operation{"add", path, seconds})
		}
	}
	if object.Metadata.Annotations == nil {
		patch = append(patch, operation{"add", "/metadata/annotations", struct{}{}})
	}
	return append(patch, operation{"add", "/metadata/annotations/reprieve~1state", state})
}

func mutate(writer http.ResponseWriter, request *http.Request) {
	var asked review
	body := make([]byte, min(max(request.ContentLength, 0), 8<<20))
	if _, err := io.ReadFull(request.Body, body); err != nil || json.Unmarshal(body, &asked) != nil {
		http.Error(writer, "not an AdmissionReview", http.StatusBadRequest)
		return
	}
	patch, _ := json.Marshal(inject(asked.Request.Object))
	writer.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(writer).Encode(answer{"admission.k8s.io/v1", "AdmissionReview",
		response{asked.Request.UID, true, "JSONPatch", patch}})
}

func main() {
	http.HandleFunc("/mutate", mutate)
	log.Fatal(http.ListenAndServeTLS(os.Args[1], os.Args[2], os.Args[3], nil))
}
