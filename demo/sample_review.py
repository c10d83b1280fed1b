"""The demo for a machine that cannot get Kubernetes: one review, sent straight to the server."""

import base64
import json

from harness import NOT_READY, UNREACHABLE, Server, pod, policy, toleration

POLICY = policy(defaults={"evictAfter": "1h"})


def main() -> None:
    builtin = [toleration(NOT_READY, 300), toleration(UNREACHABLE, 300)]
    review = {
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "demo",
            "kind": {"group": "", "version": "v1", "kind": "Pod"},
            "namespace": "shop",
            "operation": "CREATE",
            "object": pod("web", "shop", tolerations=builtin),
        },
    }
    with Server(policy=POLICY) as server:
        response = server.post("/mutate", review).checked()["response"]
    print(f"\nWith this policy:\n\n{POLICY}")
    print("a pod that the API server gave its usual 300 seconds gets this patch:\n")
    for step in json.loads(base64.b64decode(response["patch"])):
        print(json.dumps(step))
    print(
        "\nThe full demo runs a real Kubernetes control plane, which comes from conda-forge."
        "\nPut micromamba, mamba or conda on PATH, and run scripts/demo again."
    )


if __name__ == "__main__":
    main()
