// The Outage resource, to and from JSON.
#pragma once

#include "base/json.h"
#include "policy/model/outage.h"

namespace reprieve {

// An Outage has this label, with its node's uid as the value, until it ends.
inline constexpr std::string_view kOpenOutageLabel = "reprieve/open-for";

// Throws FieldError.
Outage read_outage(Json object);
std::string outage_object(const Outage& outage);

}  // namespace reprieve
