// `pause` and `resume`. Each returns its exit status, and throws InputError or ApiError for 2.
#pragma once

#include "cli/commands/commands.h"

namespace reprieve {

struct PauseOptions {
  SelectOptions select;
  std::string name;
  std::string duration = "never";
  std::string from;
  std::string until;
  std::string reason;
  bool dry_run = false;
  std::string output;
};
int run_pause(const PauseOptions& options);

struct ResumeOptions {
  SelectOptions select;  // Without `only`, just its cluster.
  bool only = false;
  std::vector<std::string> names;
  bool all = false;
  bool yes = false;
  bool force = false;
  std::string output;
};
int run_resume(const ResumeOptions& options);

}  // namespace reprieve
