#include "server/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <mutex>

namespace reprieve {

struct Metrics::Families {
  using Counters = prometheus::Family<prometheus::Counter>;
  using Gauges = prometheus::Family<prometheus::Gauge>;

  Counters& counters(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }
  Gauges& gauges(const char* name, const char* help) {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
  }
  prometheus::Histogram* latency_of(Hook hook) {
    return &latencies.Add({{"hook", std::string(name_of(hook))}},
                          prometheus::Histogram::BucketBoundaries{0.0001, 0.0005, 0.001, 0.005,
                                                                  0.025, 0.1, 0.25, 0.5, 1, 2.5});
  }

  prometheus::Registry registry;
  Counters& decisions = counters("reprieve_decisions_total", "Reviews answered.");
  prometheus::Family<prometheus::Histogram>& latencies =
      prometheus::BuildHistogram()
          .Name("reprieve_review_duration_seconds")
          .Help("Time from a review's body to its answer.")
          .Register(registry);
  std::array<prometheus::Histogram*, 2> latency{latency_of(Hook::kMutate),
                                                latency_of(Hook::kValidate)};
  Counters& refusals = counters("reprieve_refused_requests_total", "Requests that got no review.");
  Counters& lookups = counters("reprieve_lookup_failures_total", "Failed reads of the API server.");
  Counters& reloads =
      counters("reprieve_policy_reloads_total", "Policies read, the first included.");
  Gauges& policy_info = gauges("reprieve_policy_info", "The policy in force.");
  Gauges& policy_ok =
      gauges("reprieve_policy_last_reload_successful", "0 while the source holds a bad policy.");
  Gauges& policy_hold = gauges("reprieve_policy_hold", "1 if the policy has hold: true anywhere.");
  Gauges& expiry =
      gauges("reprieve_certificate_expiry_timestamp_seconds", "When a certificate in use expires.");
  Gauges& leader = gauges("reprieve_reconciler_leader", "1 on the replica that holds the Lease.");
  Gauges& stale = gauges("reprieve_view_stale", "1 while the leader may have missed a change.");
  Counters& reconciled =
      counters("reprieve_reconciler_pods_total", "Pods that the reconciler tried to change.");
  std::array<Gauges*, 3> pods{
      &gauges("reprieve_pods_pending_eviction", "Pods whose timer is running."),
      &gauges("reprieve_pods_held", "Pods held by annotation or policy."),
      &gauges("reprieve_pods_unfinished", "Pods in the middle of a retime.")};

  std::mutex mutex;
  std::unordered_map<std::string, prometheus::Counter*> decision_by_labels;
  prometheus::Gauge* policy_in_force = nullptr;
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {
  families_->gauges("reprieve_build_info", "The version of Reprieve.")
      .Add({{"version", REPRIEVE_VERSION}})
      .Set(1);
  // A counter that first appears at 1 shows no increase.
  for (const char* lookup : {"namespace", "node", "access"})
    families_->lookups.Add({{"lookup", lookup}});
  for (const char* result : {"ok", "error"}) families_->reloads.Add({{"result", result}});
}

Metrics::~Metrics() = default;

void Metrics::decided(Hook hook, std::string_view operation, std::string_view rule,
                      std::string_view decision, std::string_view code,
                      std::optional<double> seconds) {
  // Rule names come and go with reloads, and series are never dropped.
  constexpr size_t kMostSeries = 5000;
  if (seconds) families_->latency.at(static_cast<size_t>(hook))->Observe(*seconds);
  std::string key;
  key.reserve(128);
  for (const auto label : {name_of(hook), operation, rule, decision, code})
    key.append(label).push_back('\n');
  const std::lock_guard lock(families_->mutex);
  auto& known = families_->decision_by_labels;
  if (const auto found = known.find(key); found != known.end()) return found->second->Increment();
  const bool room = known.size() < kMostSeries;
  auto& counter = families_->decisions.Add({{"hook", std::string(name_of(hook))},
                                            {"operation", std::string(operation)},
                                            {"rule", std::string(room ? rule : "other")},
                                            {"decision", std::string(decision)},
                                            {"code", std::string(code)}});
  counter.Increment();
  if (room) known.emplace(std::move(key), &counter);
}

void Metrics::refused(std::string_view reason) {
  families_->refusals.Add({{"reason", std::string(reason)}}).Increment();
}

void Metrics::lookup_failed(std::string_view lookup) {
  families_->lookups.Add({{"lookup", std::string(lookup)}}).Increment();
}

void Metrics::policy_loaded(const Policy& policy) {
  const std::lock_guard lock(families_->mutex);
  auto& info = families_->policy_info.Add(
      {{"hash", policy.hash}, {"mode", std::string(name_of(policy.defaults.mode))}});
  info.Set(1);
  auto* previous = std::exchange(families_->policy_in_force, &info);
  if (previous != nullptr && previous != &info) families_->policy_info.Remove(previous);
  families_->policy_hold.Add({}).Set(policy.holds_any() ? 1 : 0);
  families_->policy_ok.Add({}).Set(1);
  families_->reloads.Add({{"result", "ok"}}).Increment();
}

void Metrics::policy_rejected() {
  families_->policy_ok.Add({}).Set(0);
  families_->reloads.Add({{"result", "error"}}).Increment();
}

void Metrics::certificate_expires(std::string_view certificate, Time time) {
  families_->expiry.Add({{"certificate", std::string(certificate)}}).Set(static_cast<double>(time));
}

void Metrics::leading(bool leader) {
  families_->leader.Add({}).Set(leader ? 1 : 0);
  for (const char* result : {"changed", "failed"}) families_->reconciled.Add({{"result", result}});
  view_is_stale(leader);
  if (leader) return;
  for (auto* family : families_->pods) family->Remove(&family->Add({}));
}

void Metrics::view_is_stale(bool stale) { families_->stale.Add({}).Set(stale ? 1 : 0); }

void Metrics::reconciled(bool changed) {
  families_->reconciled.Add({{"result", changed ? "changed" : "failed"}}).Increment();
}

void Metrics::pods_counted(size_t pending, size_t held, size_t unfinished) {
  const std::array counts{pending, held, unfinished};
  for (size_t i = 0; i < counts.size(); ++i)
    families_->pods.at(i)->Add({}).Set(static_cast<double>(counts.at(i)));
}

prometheus::Registry& Metrics::registry() { return families_->registry; }

std::string Metrics::scrape() const {
  return prometheus::TextSerializer().Serialize(families_->registry.Collect());
}

}  // namespace reprieve
