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

struct ScheduleOptions {
  SelectOptions select;
  std::string what_if;
  std::string output;
  bool watch = false;
  bool all = false;
};
int run_schedule(const ScheduleOptions& options);

struct HistoryOptions {
  SelectOptions select;
  std::string since = "7d";
  std::string output;
  bool all = false;
};
int run_history(const HistoryOptions& options);

// Of `hold`, `release`, `set`, `undo` and `sync`.
struct WriteOptions {
  SelectOptions select;
  WriteRequest request;
  bool dry_run = false;
  bool yes = false;
  int parallel = 32;
  std::string confirm_timeout = "20s";
  std::string reason;
  std::string output;
  // These are read into the request.
  std::string evict_after = "0s";
  std::string from = "taint";
  std::string removed;
};
int run_write(const WriteOptions& options);

struct ViewOptions {
  SelectOptions select;
  PolicyOptions policy;
  std::string output;
};
int run_explain(const ViewOptions& options);
int run_list(const ViewOptions& options);

int run_status(const ViewOptions& options);  // Of the selection, it has only the cluster.

// Names in the cluster, for the shell to complete.
enum class Named { kNamespaces, kNodes, kPods, kPauses };

// Those that could be read within a few seconds. It asks the user nothing and reports no fault.
std::vector<std::string> names_in_cluster(Named kind, const ClusterOptions& options);

struct PauseOptions {
  SelectOptions select;
  std::string name;
  std::string duration = "never";
  std::string from;
  std::string until;
  std::string reason;
  bool dry_run = false;
  bool yes = false;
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

struct FenceOptions {
  ClusterOptions cluster;
  std::vector<std::string> nodes;
  bool dry_run = false;
  bool yes = false;
  std::string timeout = "2m";
  std::string output;
};
int run_fence(const FenceOptions& options);
int run_unfence(const FenceOptions& options);

}  // namespace reprieve
