// The commands. Each returns its exit status, and throws InputError or ApiError for status 2.
#pragma once

#include "cli/print/output.h"
#include "report/selection.h"
#include "report/write_planner.h"

namespace reprieve {

struct CheckOptions {
  std::string policy_file;
  std::string ns = "default";
  std::string output;
  std::vector<std::string> inputs;
  std::vector<std::string> excluded;
};
int run_check(const CheckOptions& options);

// What each command that uses a cluster is given. Some use only the cluster of the selection.
struct CommandOptions {
  SelectOptions select;
  std::string output;
};

// The same for one that changes the cluster, and has a dry run.
struct ChangeOptions : CommandOptions {
  bool dry_run = false;
  bool yes = false;
  std::string reason;
};

struct ScheduleOptions : CommandOptions {
  std::string what_if;
  bool watch = false;
  bool all = false;
};
int run_schedule(const ScheduleOptions& options);

struct HistoryOptions : CommandOptions {
  std::string since = "7d";
  bool all = false;
};
int run_history(const HistoryOptions& options);

// Of `hold`, `release`, `set`, `undo` and `sync`.
struct WriteOptions : ChangeOptions {
  WriteRequest request;
  int parallel = 32;
  std::string confirm_timeout = "20s";
  // These are read into the request.
  std::string evict_after = "0s";
  std::string from = "taint";
  std::string removed;
};
int run_write(const WriteOptions& options);

struct ViewOptions : CommandOptions {
  PolicyOptions policy;
};
int run_explain(const ViewOptions& options);
int run_list(const ViewOptions& options);
int run_status(const ViewOptions& options);

// The names of "namespaces", "nodes", "pods" or "pauses" that could be read within a few seconds,
// for the shell to complete. It asks the user nothing and reports no fault.
std::vector<std::string> names_in_cluster(std::string_view resource, const ClusterOptions& options);

struct PauseOptions : ChangeOptions {
  std::string name;
  std::string duration = "never";
  std::string from;
  std::string until;
};
int run_pause(const PauseOptions& options);

struct ResumeOptions : CommandOptions {
  bool only = false;
  std::vector<std::string> names;
  bool all = false;
  bool yes = false;
  bool force = false;
};
int run_resume(const ResumeOptions& given);

struct FenceOptions : ChangeOptions {
  std::vector<std::string> nodes;
  std::string timeout = "2m";
};
int run_fence(const FenceOptions& options);
int run_unfence(const FenceOptions& options);

}  // namespace reprieve
