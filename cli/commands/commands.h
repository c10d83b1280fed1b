// The commands. Each returns its exit status, and throws InputError or ApiError for status 2.
#pragma once

#include <string>
#include <vector>

#include "kube/client/kubectl_flags.h"

namespace reprieve {

inline constexpr int kExitFine = 0;
inline constexpr int kExitFindings = 1;
inline constexpr int kExitUsage = 2;

struct CheckOptions {
  std::string policy_file;
  std::string ns = "default";
  std::string output;
  std::vector<std::string> inputs;
  std::vector<std::string> excluded;
};
int run_check(const CheckOptions& options);

struct ClusterOptions {
  std::string kubeconfig;
  std::string context;
  std::string ns;
  KubectlFlags flags;
};

struct SelectOptions {
  ClusterOptions cluster;
  std::vector<std::string> names;
  bool all_namespaces = false;
  std::string selector;
  std::vector<std::string> nodes;
  std::string node_selector;
  bool require_match = false;
};

struct ScheduleOptions {
  SelectOptions select;
  std::string what_if;
  std::string output;
  bool watch = false;
};
int run_schedule(const ScheduleOptions& options);

struct WriteOptions {
  SelectOptions select;
  bool dry_run = false;
  bool yes = false;
  int parallel = 32;
  std::string confirm_timeout = "20s";
  std::string reason;
  std::string output;
};
int run_hold(const WriteOptions& options);
int run_release(const WriteOptions& options);

struct SetOptions {
  WriteOptions write;
  std::string evict_after;
  std::string from = "taint";
  bool no_wait = false;
  bool release = false;
  bool no_earlier = false;
};
int run_set(const SetOptions& options);

// Neither means the policy that the webhook uses.
struct PolicyOptions {
  std::string file;
  std::string config_map;
};

struct SyncOptions {
  WriteOptions write;
  PolicyOptions policy;
  bool allow_earlier = false;
};
int run_sync(const SyncOptions& options);

using UndoOptions = SyncOptions;
int run_undo(const UndoOptions& options);

struct ViewOptions {
  SelectOptions select;
  PolicyOptions policy;
  std::string output;
};
int run_explain(const ViewOptions& options);
int run_list(const ViewOptions& options);

struct StatusOptions {
  ClusterOptions cluster;
  PolicyOptions policy;
  std::string output;
};
int run_status(const StatusOptions& options);

}  // namespace reprieve
