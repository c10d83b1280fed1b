#include "control/guard/silence_tainter.h"

#include "control/guard/node_taints.h"

namespace reprieve {

void SilenceTainter::step() {
  constexpr size_t kMostAtOnce = 16;
  const Time now = leader_.api.now();
  std::erase_if(rests_until_, [&](const auto& each) { return each.second <= now; });
  for (auto name = touched_.begin(); name != touched_.end() && under_way_ < kMostAtOnce;) {
    const NodeRef node = leader_.cache.node(*name);
    const bool wanted = courses_.of(*name).wants_taint;
    if (!node || node->is_tainted_silent() == wanted || !leader_.options.may_patch_nodes) {
      name = touched_.erase(name);
      continue;
    }
    if (!rests_until_.contains(*name)) write(*name, wanted);
    ++name;
  }
}

void SilenceTainter::write(const std::string& name, bool adds) {
  ++under_way_;
  rests_until_[name] = kUnknownTime;
  leader_.workers.ask(
      [&api = leader_.api, name, adds, lease = leader_.cache.node_view().version_of(name),
       stop = leader_.workers.stop()]() -> std::optional<Node> {
        const auto stored = read_stored_node(api, name, stop);
        if (!stored || stored->node.is_tainted_silent() == adds ||
            (adds && !lease_is_still(api, name, lease, stop))) {
          return std::nullopt;
        }
        write_silent_taint(api, *stored, adds, stop);
        return stored->node;
      },
      [this, name, adds](const std::optional<Node>& written, const ApiError* failure) {
        --under_way_;
        rests_until_[name] = leader_.api.now() + (written ? 1 : 2);
        leader_.troubles.note(LeaderTask::kKeepSpares, "node " + name, failure);
        if (written) report_(GuardEvent::silence_tainted(*written, adds));
      });
}

}  // namespace reprieve
