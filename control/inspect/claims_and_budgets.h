// The claims and disruption budgets round the selected pods.
#pragma once

#include "control/inspect/selection.h"
#include "policy/guard/budget_tally.h"

namespace reprieve {

// Lists claims when the first pod with one is asked about. For one thread.
class Volumes {
 public:
  Volumes(Api& api, const Selection& selection) : api_(api), selection_(selection) {}

  // A claim that cannot be read is taken to attach to one node at a time, as most do.
  bool has_single_attach(const Pod& pod);

 private:
  Api& api_;
  const Selection& selection_;
  std::optional<std::set<std::string>> shared_claims_;
};

// An empty namespace is all of them. Nothing if they cannot be listed.
std::optional<BudgetTally> read_budgets(Api& api, const std::string& ns);

}  // namespace reprieve
