#include "server/leader_gauges.h"

#include <prometheus/gauge.h>
#include <prometheus/registry.h>

#include <utility>

namespace reprieve {

LeaderGauges::~LeaderGauges() {
  shown_.merge(set_);
  for (const auto& [gauge, family] : shown_) family->Remove(gauge);
}

void LeaderGauges::set(const Family& family, const Labels& labels, double value) {
  auto& owner =
      prometheus::BuildGauge().Name(family.name).Help(family.help).Register(metrics_.registry());
  prometheus::Gauge& gauge = owner.Add(labels);
  gauge.Set(value);
  set_[&gauge] = &owner;
}

void LeaderGauges::drop_others() {
  for (const auto& [gauge, family] : shown_) {
    if (!set_.contains(gauge)) family->Remove(gauge);
  }
  shown_ = std::exchange(set_, {});
}

}  // namespace reprieve
