"""Answers that a real API server cannot be made to give, and proxies for plain HTTP."""

import json
import sys
import time

import pytest

from harness import Server, free_port, pod, reprieve_binary, run, wait_until
from harness.front import Reply, kubeconfig, listing, refusal
from harness.stand_in import StandIn, no_pods


@pytest.fixture
def server(tmp_path):
    with StandIn(tmp_path) as running:
        running.write(".kube/config", kubeconfig(running.cluster, {"token": "t"}))
        yield running


def in_turn(server, *replies):
    """Gives these to the first lists of pods. Returns the list of when each was asked for."""
    left, times = list(replies), []

    def answer(request):
        if not request.path.endswith("/pods"):
            return no_pods(request)
        times.append(time.monotonic())
        return left.pop(0) if left else no_pods(request)

    server.answer = answer
    return times


PASSING = {
    "429 waits as long as it is told": (refusal(429, "busy", retry_after=2), 2),
    "a 500 with Retry-After": (refusal(500, "busy", retry_after=0), 0),
    "a load balancer's 502": (Reply(b"<h1>Bad Gateway</h1>", 502), 0.25),
    "a connection that is closed": (None, 0.25),
}


@pytest.mark.parametrize("row", PASSING)
def test_a_passing_fault_is_tried_again(server, row):
    fault, pause = PASSING[row]
    times = in_turn(server, fault)
    assert server.list_pods().returncode == 0
    [first, second] = times
    assert second - first >= pause


EXPIRED = refusal(410, "too old")
PAGE = listing("Pod", **{"continue": "next"})
LASTING = {
    "403": ([refusal(403, "forbidden\x1b[2J")], "forbidden\\x1b[2J"),
    "401 with nothing to renew": ([refusal(401, "Unauthorized")], "refused the credentials"),
    "500": ([refusal(500, "etcd is down")], "etcd is down"),
    "503 four times": ([Reply(b"no healthy upstream\n", 503)] * 4, "HTTP 503: no healthy upstream"),
    "429 for longer than the time limit": ([refusal(429, "busy", retry_after=600)], "busy"),
    "a redirect": ([Reply(b"", 302, {"Location": "/login"})], "HTTP 302"),
    "a login page": ([Reply(b"<html>Sign in")], 'not a Kubernetes list: "<html>Sign in"'),
    "JSON that is no list": ([Reply({"ok": True})], "not a Kubernetes list"),
    "a list that keeps expiring": ([PAGE, EXPIRED] * 11, "too old"),
}


@pytest.mark.parametrize("row", LASTING)
def test_a_lasting_fault_is_reported(server, row):
    faults, message = LASTING[row]
    times = in_turn(server, *faults)
    done = server.list_pods()
    assert (done.returncode, len(times), done.stdout) == (2, len(faults), "")
    assert message in done.stderr


def test_a_list_starts_again_if_no_new_token_is_offered_and_counts_each_pod_once(server):
    first, second = pod("a", "default"), pod("b", "default")
    page = listing("Pod", [first], **{"continue": "a+b=="})
    in_turn(server, page, EXPIRED, page, listing("Pod", [second]))
    done = server.reprieve("hold")
    assert "Hold 2 pods" in done.stderr
    assert [each.query.get("continue") for each in server.pod_lists()] == [None, "a+b=="] * 2


def test_a_page_that_breaks_off_is_asked_for_again_in_smaller_pages(server):
    first, second = pod("a", "default"), pod("b", "default")

    def half_a_page():
        yield b'{"kind":"PodList","items":[' + json.dumps(first).encode() + b',{"meta'
        raise ConnectionResetError

    in_turn(server, Reply(half_a_page()), listing("Pod", [first, second]))
    assert "Hold 2 pods" in server.reprieve("hold").stderr
    assert [each.query["limit"] for each in server.pod_lists()] == ["500", "62"]


def test_memory_follows_one_item_and_not_one_page(server):
    fat = json.dumps(pod("NAME", "default", annotations={"a": "<" * 250_000}))
    item = fat.replace("<", "\\u003c").encode()  # As Go writes it: 1.5 MB.

    def page():
        yield b'{"kind":"PodList","metadata":{"resourceVersion":"1"},"items":['
        for i in range(250):
            yield item.replace(b"NAME", b"web-%d" % i, 1) + (b"," if i < 249 else b"]}")

    in_turn(server, Reply(page()))
    # A child of its own, so that the peak is that of this one command.
    script = """import resource, subprocess, sys
subprocess.run(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
    config = server.folder / ".kube/config"
    hold = [reprieve_binary(), "hold", "--kubeconfig", config]
    done = run([sys.executable, "-c", script, *hold])
    assert "Hold 250 pods" in done.stderr
    assert int(done.stdout.split()[-1]) < 64 * 1024  # In KiB. The page has 375 MB.


def test_plain_http_goes_to_a_proxy_as_a_whole_url(tmp_path):
    with StandIn(tmp_path, host=None) as proxy:
        url = f"http://127.0.0.1:{free_port()}"
        through = proxy.url.replace("//", "//u:p@")
        proxy.write(".kube/config", kubeconfig({"server": url, "proxy-url": through}))
        assert proxy.list_pods().returncode == 0
    [request] = proxy.pod_lists()
    assert request.target.startswith(f"{url}/api/v1/")
    assert request.headers["Proxy-Authorization"] == "Basic dTpw"


EVENT = b'{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"7"}}}\n'
TOO_NEW = {"causes": [{"reason": "ResourceVersionTooLarge"}]}
# How the first watch ends, and the version that the next request resumes from. None is a new list.
WATCHES = {
    "a bookmark in pieces, and blank lines": (Reply([b"\n", EVENT[:9], EVENT[9:], b"\r\n"]), "7"),
    "half an event": (Reply([EVENT, EVENT[:20]]), "7"),
    "a load balancer's 504": (Reply(b"Gateway Time-out", 504), "1"),
    "429": (refusal(429, "busy", retry_after=1), "1"),
    "410": (EXPIRED, None),
    "etcd was restored": (refusal(504, "Timeout", retry_after=0, details=TOO_NEW), None),
    "etcd was restored, and nothing says so": (Reply([EVENT.replace(b"7", b"8")]), None),
    "a line that is no event": (Reply([b"<html>\n"]), None),
}


@pytest.mark.parametrize("row", WATCHES)
def test_a_watch_resumes_unless_it_may_have_missed_something(server, row):
    ending, version = WATCHES[row]

    def is_probe(request):
        """It asks for the newest version, to notice a restore of etcd."""
        return request.query.get("limit") == "1"

    def answer(request):
        if "watch" in request.query:
            return ending
        return listing("Namespace", resourceVersion="7" if is_probe(request) else "1")

    def asked():
        return [each for each in server.requests if not is_probe(each)]

    server.answer = answer
    with Server(flags=["--kubeconfig", server.folder / ".kube/config"]):
        wait_until(lambda: len(asked()) >= 3, "a request after the first watch", 10)
    assert [each.query.get("resourceVersion") for each in asked()[:3]] == [
        None,
        "1",
        version,
    ]
