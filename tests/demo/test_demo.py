"""scripts/demo, with and without conda-forge."""

from harness import ROOT, reprieve_binary, run
from harness.tools import without_conda

DEMO = [ROOT / "scripts" / "demo"]


def test_the_full_demo():
    shown = run(DEMO, env={"REPRIEVE": str(reprieve_binary())}, timeout=600).stdout

    assert "s the service is whole again." in shown
    assert "3 of the 3 pods are the same as before." in shown
    assert "node.kubernetes.io/unreachable 900" in shown
    assert "[timer-running]" in shown
    assert "cart was evicted" in shown
    assert "12 pods were evicted" in shown
    assert "13 pods were evicted" in shown
    assert "Pause zone-a covers pods on nodes with zone=a" in shown
    assert "5 pods went, and 5 stayed." in shown
    assert "The pod on b-0 has failed over" in shown
    assert "10 of zone a's 10 pods stayed" in shown


def test_with_no_conda_it_sends_a_sample_review(tmp_path):
    bare = without_conda(tmp_path)

    shown = run(DEMO, env={**bare, "REPRIEVE": str(reprieve_binary())}).stdout

    assert '/tolerationSeconds", "value": 3600' in shown
    assert "Put micromamba, mamba or conda on PATH" in shown
