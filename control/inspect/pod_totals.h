// What `status` finds when it looks at every pod.
#pragma once

#include "control/inspect/command_view.h"
#include "policy/admission/attention.h"

namespace reprieve {

// A count, and the first few names.
struct NamedPods {
  size_t count = 0;
  std::string names;

  void add(const std::string& pod);
  // "2 pods; WHAT: shop/a, shop/b"
  std::string text(std::string_view what) const;
};

struct PodTotals {
  size_t pending = 0;
  size_t held = 0;
  size_t unknown = 0;  // Their nodes could not be read.
  size_t audited = 0;  // And would differ if their rule were enforced.
  NamedPods changed;
  NamedPods stuck;           // Terminating on a failed node, in the way of a replacement.
  NamedPods awaiting_force;  // Each with the time of its removal.
  std::map<Attention, NamedPods> named;
};

// In every namespace if the user may list those, and otherwise in the one that the options give.
Selection widest_selection(const Caller& caller, const ClusterOptions& cluster);

PodTotals total_pods(const CommandView& view);

}  // namespace reprieve
