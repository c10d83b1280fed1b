// The policy that --policy names.
#pragma once

#include "base/io.h"
#include "base/text.h"
#include "policy/rules/policy.h"

namespace reprieve {

// Throws InputError with the file and the line.
inline Policy load_policy_file(const std::string& path) {
  try {
    return parse_policy(read_file(path));
  } catch (const InputError& error) {
    throw InputError(error.in(path));
  }
}

}  // namespace reprieve
