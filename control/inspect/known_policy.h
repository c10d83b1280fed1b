// The policy, for a command that can do most of its work without one.
#pragma once

#include "cli/print/output.h"
#include "control/inspect/installation.h"

namespace reprieve {

// If the options name none and the cluster's cannot be read, it warns that `consequence`, unless
// that is empty. Throws InputError and ApiError for one that they name.
inline std::optional<Policy> policy_if_any(const Installation& installation,
                                           const PolicyOptions& options, const std::string& ns,
                                           std::string_view consequence) {
  try {
    return installation.policy(options, [&] { return installation.probe(ns); });
  } catch (const std::runtime_error& error) {
    if (!options.file.empty() || !options.config_map.empty()) throw;
    if (!consequence.empty()) warn(std::string(consequence) + ": " + error.what());
    return std::nullopt;
  }
}

}  // namespace reprieve
