// A running timer ignores every edit but one that makes the pod's time forever.
#include <fmt/format.h>

#include "base/text.h"
#include "policy/admission/checks.h"
#include "policy/change/retime.h"

namespace reprieve {

Findings find_running_timer(const Pod& before, const EvictionSettings& after, const Node& node,
                            bool guard_keeps_time) {
  const Countdown running = countdown(before.settings.tolerations, node.taints);
  const Countdown asked = countdown(after.tolerations, node.taints);
  if (!running.runs() || !asked.runs() || asked == running) return {};

  const Taint* taint = first_that(node.taints, [&](const Taint& each) {
    return countdown(before.settings.tolerations, each) != countdown(after.tolerations, each);
  });
  if (taint == nullptr) return {};
  const bool by_annotation = after.evict_after != before.settings.evict_after;
  const std::string trouble = is_builtin(taint->key) ? std::string(short_taint_name(taint->key))
                                                     : "tainted " + printable(taint->key, 80);
  const std::string since = taint->added ? " since " + format_time(*taint->added) : "";
  const std::string command =
      fmt::format("kubectl reprieve set -n {} {} --evict-after {}", shell_word(before.ns),
                  shell_word(before.name), asked.after.text());
  const bool guard_honours = guard_keeps_time && asked.after > running.after;
  return {
      {.code = Code::kTimerRunning,
       .field = by_annotation ? annotation_field(kEvictAfterAnnotation)
                              : toleration_field(*first_match(after.tolerations, *taint)),
       .text = fmt::format(
           "node {} has been {}{}, and Kubernetes keeps the running {} timer whatever "
           "this field says{}. To retime it, with the right to get nodes: {}",
           node.name, trouble, since, running.after.text(),
           guard_honours ? ", so the longer time holds only while the guard is up" : "", command),
       // A warning is cut at 256 characters, and the command matters most.
       .short_text = fmt::format("{}. With the right to get nodes, run: {}",
                                 guard_honours ? "this holds only while the guard is up"
                                               : "the running timer ignores this",
                                 command)}};
}

}  // namespace reprieve
