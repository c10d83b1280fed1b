// Gauges whose series come and go, and that only the leader has.
#pragma once

#include <map>

#include "server/metrics.h"

namespace prometheus {
class Gauge;
template <typename T>
class Family;
}  // namespace prometheus

namespace reprieve {

// For one thread. Destroying it takes its series away.
class LeaderGauges {
 public:
  struct Family {
    const char* name;
    const char* help;
  };
  using Labels = std::map<std::string, std::string>;

  explicit LeaderGauges(Metrics& metrics) : metrics_(metrics) {}
  LeaderGauges(const LeaderGauges&) = delete;
  ~LeaderGauges();

  void set(const Family& family, const Labels& labels, double value);
  // Takes away the series that have not been set since the last call.
  void drop_others();

 private:
  using Series = std::map<prometheus::Gauge*, prometheus::Family<prometheus::Gauge>*>;

  Metrics& metrics_;
  Series shown_;
  Series set_;
};

}  // namespace reprieve
