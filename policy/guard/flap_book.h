// When each node was tainted lately, for `countFlapsWithin`. It outlasts the node's Outages.
#pragma once

#include <unordered_map>

#include "policy/model/outage.h"
#include "policy/rules/policy.h"

namespace reprieve {

// A part of OutageBook. Nodes are known by their uid. Whatever it forgets or never saw can only
// make a pod go later.
class FlapBook {
 public:
  static constexpr size_t kMostSpells = 64;

  // True if the policy's settings for flaps are new. The count then starts again.
  bool follow(const Policy& policy, Time now);

  // `node` is as it was after the change that ended the period.
  void period_ended(const TaintPeriod& period, Time end, const Node& node);
  // Adds what an earlier leader counted before this one's first spell. True if there was any.
  bool adopt(const std::string& node_uid, const Flaps& stored);
  void forget(const std::string& node_uid) { spells_.erase(node_uid); }

  Flaps of(const std::string& node_uid) const;

 private:
  void trim(std::vector<TaintSpell>& spells) const;

  std::optional<std::string> settings_;
  Time window_ = 0;
  Time counting_since_ = 0;
  bool has_first_settings_ = true;
  std::unordered_map<std::string, std::vector<TaintSpell>> spells_;
};

}  // namespace reprieve
