#include "control/cache/pod_store.h"

#include <doctest/doctest.h>

#include "tests/unit/notation.h"

namespace reprieve::notation {

TEST_CASE("the store gives back every field of a pod") {
  const LivePod pod{{"shop",
                     "web-0",
                     "StatefulSet",
                     "web",
                     "edge-7",
                     "critical",
                     {{"app", "web"}},
                     {{"pool", "edge"}},
                     settings("a=x@-1 *:any +evict= +evict-after=1h +state={}"),
                     "true",
                     "never",
                     SetAside{3},
                     {.terminating = true}},
                    "uid",
                    "77",
                    {.scheduled = 5},
                    "owner-uid",
                    {"data", "logs"},
                    "-5",
                    ""};
  PodStore store;
  const LivePod back = store.get(store.put(pod));

  const auto fields = [](const LivePod& each) {
    return std::tie(each.ns, each.name, each.uid, each.resource_version, each.owner_kind,
                    each.owner_name, each.node, each.priority_class, each.labels,
                    each.pinned_node_labels, each.settings, each.descheduler_evict,
                    each.status.scheduled, each.facts.terminating, each.replace_after,
                    each.aside.value().since, each.controller_uid, each.claims, each.deletion_cost,
                    each.own_cost);
  };
  CHECK(fields(back) == fields(pod));
}

TEST_CASE("pods that share their settings change and leave one at a time") {
  PodStore store;
  const auto put = [&](const char* name, const char* text) {
    return store.put({{.ns = "shop", .name = name, .settings = settings(text)}});
  };
  const auto first = put("a", "a@5");
  const auto second = put("b", "a@5");
  const auto third = put("c", "a@5");

  CHECK_EQ(put("b", "a@6"), second);
  store.erase(first);

  CHECK_FALSE(store.find("shop/a"));
  CHECK_EQ(show(store.get(second).settings), "a@6");
  CHECK_EQ(show(store.get(third).settings), "a@5");
  CHECK_EQ(put("d", ""), first);
  CHECK_EQ(store.size(), 3);
}

}  // namespace reprieve::notation
