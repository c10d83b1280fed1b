// `hold` and `release`. They are needed most when much else is down, so they read only pods.
#include "cli/commands/write_command.h"

namespace reprieve {
namespace {

int run(const WriteOptions& options, std::string_view name, std::string_view verb,
        std::string_view done, Plan (*plan)(const LivePod&, const Situation&),
        std::string_view if_slow = {}) {
  Client client(load_cluster(options.select.cluster));
  const Selection selection(client, options.select, {.nodes = false});
  return run_write_command(client, selection, options,
                           {name, verb, done, false,
                            [&](const LivePod& pod, const NodeRef& node) {
                              return plan(pod, selection.situation(node));
                            },
                            if_slow});
}

}  // namespace

int run_hold(const WriteOptions& options) {
  return run(
      options, "hold", "Hold", "held", plan_hold,
      "the writes are slow, as when each waits for a webhook that does not answer. With the guard "
      "on, kubectl reprieve pause stops every eviction with one write that needs no webhook");
}

int run_release(const WriteOptions& options) {
  return run(options, "release", "Release", "released", plan_release);
}

}  // namespace reprieve
