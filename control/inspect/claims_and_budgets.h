// The claims and disruption budgets of the selected pods.
#pragma once

#include "control/inspect/selection.h"
#include "policy/guard/budget_tally.h"
#include "policy/guard/spare_terms.h"

namespace reprieve {

// Lists claims when the first pod with one is asked about. For one thread.
class Volumes {
 public:
  explicit Volumes(const Selection& selection) : selection_(selection) {}

  // A claim that cannot be read is taken to attach to one node at a time, as most do.
  bool has_single_attach(const LivePod& pod);

 private:
  const Selection& selection_;
  bool has_listed_ = false;
  Neighbours found_;
};

// Of the selection's namespaces. Nothing if they cannot be listed.
std::optional<BudgetTally> read_budgets(const Selection& selection);

}  // namespace reprieve
