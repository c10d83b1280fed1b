// A LabelSelector, as Kubernetes objects spell it.
#pragma once

#include "kube/json.h"
#include "policy/labels.h"

namespace reprieve {

// Both throw InputError.
Selector read_selector(Json selector);
Selector parse_selector(const std::string& json);

}  // namespace reprieve
