// Answers /mutate and /validate.
#pragma once

#include "server/http.h"
#include "server/lookups.h"
#include "server/memory_budget.h"
#include "server/policy_source.h"
#include "server/review.h"

namespace reprieve {

class Webhook {
 public:
  Webhook(const PolicySource& policy, Lookups& lookups, Metrics& metrics)
      : policy_(policy), lookups_(lookups), metrics_(metrics) {}

  // Any thread may call. What cannot be read is a 400 and never a denial, so that the
  // configuration's failurePolicy decides.
  HttpResponse handle(Hook hook, const HttpRequest& request);

 private:
  Review read_small(const std::string& body);
  Verdict judge(Hook hook, Review& review, Clock::time_point lookup_deadline);
  Verdict judge_config_map(const Review& review) const;
  Verdict answer_probe(Hook hook, const Policy& policy) const;
  void record(Hook hook, const Review& review, const Verdict& verdict, Clock::time_point started);

  const PolicySource& policy_;
  Lookups& lookups_;
  Metrics& metrics_;
  MemoryBudget working_memory_{size_t{96} << 20U};
  // The last one returned is the next one used, so its buffers are still in the cache.
  std::mutex parsers_mutex_;
  std::vector<std::unique_ptr<JsonParser>> parsers_;
};

}  // namespace reprieve
