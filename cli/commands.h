// The commands. Each returns its exit status, and throws InputError or ApiError for status 2.
#pragma once

#include <string>
#include <vector>

namespace reprieve {

inline constexpr int kExitFine = 0;
inline constexpr int kExitFindings = 1;
inline constexpr int kExitUsage = 2;

struct CheckOptions {
  std::string policy_file;
  std::string ns = "default";
  std::string output;
  std::vector<std::string> inputs;
};
int run_check(const CheckOptions& options);

}  // namespace reprieve
