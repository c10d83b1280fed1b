#include "report/rights.h"

#include <fmt/format.h>

#include <array>
#include <chrono>
#include <nlohmann/json.hpp>

#include "base/json.h"

namespace reprieve {

const std::string& Rights::note(Right right) {
  // In the order of Right: the verb, the API group and the resource.
  constexpr std::array<std::array<std::string_view, 3>, 6> kRights{
      {{},
       {"patch", "", "pods"},
       {"delete", "", "pods"},
       {"patch", "", "nodes"},
       {"create", "eviction.reprieve", "pauses"},
       {"patch", "eviction.reprieve", "pauses"}}};
  const auto [known, is_new] = notes_.try_emplace(right);
  if (!is_new) return known->second;
  const auto& [verb, group, resource] = kRights.at(static_cast<size_t>(right));
  const bool of_pods = resource == "pods";
  nlohmann::json review;
  review["spec"]["resourceAttributes"] = {
      {"verb", verb}, {"group", group}, {"resource", resource}, {"namespace", of_pods ? ns_ : ""}};
  try {
    const Call terms{.timeout = std::chrono::seconds(1), .attempts = 1};
    const char* path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
    if (api_.get(terms.write("POST", path, review.dump()))["status"]["allowed"].flag())
      return known->second;
  } catch (const std::runtime_error&) {
    return known->second;  // The message is worth showing without it.
  }
  known->second = fmt::format(" (you lack the right to {} {}{})", verb, resource,
                              of_pods && ns_.empty() ? " in all namespaces" : "");
  return known->second;
}

}  // namespace reprieve
