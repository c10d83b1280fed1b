"""Faults between the commands, or the reconciler, and a real API server."""

import json
import threading
import urllib.request

import pytest

from harness import UNREACHABLE, ControlPlane, Server, pod, policy, toleration_seconds, wait_until
from harness.front import Front, forward, refusal


@pytest.fixture(scope="module")
def cluster():
    """With no watch cache, compacting etcd expires continue tokens and watches at once."""
    with ControlPlane(controller_manager=False, api_server_flags=["--watch-cache=false"]) as plane:
        yield plane


def compact(cluster):
    cluster.create_namespace()
    newest = cluster.api.get("/api/v1/namespaces")["metadata"]["resourceVersion"]
    body = json.dumps({"revision": newest, "physical": True}).encode()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(f"{cluster.etcd_url}/v3/kv/compaction", body).close()


class Faulty(Front):
    """`fault` sees each request first. If it returns False, the request goes on unharmed."""

    def __init__(self, cluster):
        super().__init__(cluster.folder, cluster.authority, self._answer)
        self.plane = cluster
        self.fault = lambda request: False
        self.statuses = []

    def _answer(self, request):
        reply = self.fault(request)
        if reply is False:
            reply = forward(self.plane.api, request)
        self.statuses.append((request.method, reply and reply.status))
        return reply

    def once(self, method, fault):
        faults = [fault]
        self.fault = lambda request: (
            bool(faults) and request.method == method and faults.pop()(request)
        )

    def hold(self, ns, user=None):
        config = self.kubeconfig(user or {"token": self.plane.tokens["admin"]}, namespace=ns)
        return self.plane.reprieve("hold", "--yes", "--kubeconfig", config).stdout

    def patches(self):
        return [status for method, status in self.statuses if method == "PATCH"]


@pytest.fixture
def front(cluster):
    with Faulty(cluster) as running:
        yield running


def is_held(api, target):
    return toleration_seconds(api.get(target), UNREACHABLE) is None


@pytest.mark.parametrize("expires", [False, True])
def test_a_paged_list_misses_no_pod(cluster, api, ns, front, expires):
    pods = [api.create(pod(f"web-{i}", ns)) for i in range(7)]

    def small_pages(request):
        request.target = request.target.replace("limit=500", "limit=2")
        if expires and len(front.requests) == 2:
            compact(cluster)
        return False

    front.fault = small_pages
    assert "7 pods held." in front.hold(ns)
    assert all(is_held(api, each) for each in pods)
    pages = [200, 410, 200, 200, 200] if expires else [200] * 4
    assert front.statuses[: len(pages) + 1] == [("GET", status) for status in [*pages, 404]]


def test_a_throttled_write_is_sent_again(api, ns, front):
    web = api.create(pod("web", ns))
    front.once("PATCH", lambda request: refusal(429, "busy", retry_after=0))
    assert "1 pod held." in front.hold(ns)
    assert (front.patches(), is_held(api, web)) == ([429, 200], True)


def test_a_conflict_keeps_the_other_write(api, ns, front):
    web = api.create(pod("web", ns))
    front.once("PATCH", lambda _: not api.patch(web, {"metadata": {"annotations": {"a": "b"}}}))
    assert "1 pod held." in front.hold(ns)
    assert (front.patches(), is_held(api, web)) == ([409, 200], True)
    assert api.get(web)["metadata"]["annotations"]["a"] == "b"


def test_a_write_whose_answer_is_lost_is_stored_once_and_counted(api, ns, front):
    web = api.create(pod("web", ns))
    stored = []
    front.once("PATCH", lambda request: stored.append(json.loads(forward(api, request).body)))
    assert "1 pod held." in front.hold(ns)
    assert is_held(api, web)
    assert [api.get(web)] == stored


@pytest.mark.parametrize("source", ["file", "plugin"])
def test_a_token_that_expires_is_renewed(cluster, api, ns, front, source):
    pods = [api.create(pod(f"web-{i}", ns)) for i in range(8)]
    token = cluster.folder / "token"
    token.write_text("first")
    script = f"""printf '{{"status":{{"token":"%s"}}}}' "$(cat {token})" """
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "command": "sh",
        "args": ["-c", script],
    }

    def good_until_a_patch(request):
        """The API server never knew the first token, so it gives the 401 itself."""
        if request.method != "PATCH":
            request.headers.replace_header("Authorization", api.headers["Authorization"])
            token.write_text(cluster.tokens["admin"])
        return False

    front.fault = good_until_a_patch
    user = {"tokenFile": str(token)} if source == "file" else {"exec": plugin}
    assert "8 pods held." in front.hold(ns, user)
    assert 401 in front.patches() and all(is_held(api, each) for each in pods)


@pytest.mark.parametrize(("expires", "lists"), [(False, 1), (True, 2)])
def test_the_reconciler_learns_what_happened_while_its_watch_was_down(
    cluster, api, ns, front, expires, lists
):
    def held(name):
        return api.create(pod(name, ns, annotations={"reprieve/evict": "false"}))

    def wait_held(count):
        wait_until(lambda: server.metrics().total("reprieve_pods_held") == count, f"{count} held")

    def is_on_pods(request):
        return request.path == "/api/v1/pods"

    pods = [held(f"web-{i}") for i in range(4)]
    config = front.kubeconfig({"token": cluster.tokens["admin"]}, namespace=ns)
    with Server(policy=policy(), flags=["--kubeconfig", config, "--reconcile"]) as server:
        wait_held(4)
        gap_over = threading.Event()
        front.fault = lambda request: is_on_pods(request) and not gap_over.wait(30)
        front.cut()
        for each in pods[:3]:
            api.delete(each)
        new = held("new")
        if expires:
            compact(cluster)
        gap_over.set()

        wait_until(lambda: is_held(api, new), "the new pod to be held")
        wait_held(2)
    pages = [each for each in front.requests if each.query.get("limit") == "500"]
    assert sum(map(is_on_pods, pages)) == lists
