#include "server/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <array>
#include <mutex>
#include <unordered_map>
#include <utility>

namespace reprieve {
namespace {

// `builder` says which kind of metric it is.
template <typename Builder>
auto& family_in(prometheus::Registry& registry, Builder builder, const Series& series) {
  return builder.Name(series.name).Help(series.help).Register(registry);
}

}  // namespace

struct Metrics::Families {
  prometheus::Histogram* latency_of(Hook hook) {
    const std::vector<double> bounds{0.0001, 0.0005, 0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5};
    auto& family =
        family_in(registry, prometheus::BuildHistogram(),
                  {"reprieve_review_duration_seconds", "Time from a review's body to its answer."});
    return &family.Add({{"hook", std::string(name_of(hook))}}, bounds);
  }

  prometheus::Registry registry;
  prometheus::Family<prometheus::Counter>& decisions = family_in(
      registry, prometheus::BuildCounter(), {"reprieve_decisions_total", "Reviews answered."});
  std::array<prometheus::Histogram*, 2> latency{latency_of(Hook::kMutate),
                                                latency_of(Hook::kValidate)};

  std::mutex mutex;
  std::unordered_map<std::string, prometheus::Counter*> decision_by_labels;
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {
  set({"reprieve_build_info", "The version of Reprieve.", {{"version", REPRIEVE_VERSION}}}, 1);
  for (const char* lookup : {"namespace", "node", "access"}) lookup_failed(lookup, 0);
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
  count({"reprieve_refused_requests_total",
         "Requests that got no review.",
         {{"reason", std::string(reason)}}});
}

void Metrics::lookup_failed(std::string_view lookup, double times) {
  count({"reprieve_lookup_failures_total",
         "Failed reads of the API server.",
         {{"lookup", std::string(lookup)}}},
        times);
}

void Metrics::count(const Series& counter, double by) {
  family_in(families_->registry, prometheus::BuildCounter(), counter)
      .Add(counter.labels)
      .Increment(by);
}

void Metrics::set(const Series& gauge, double value) {
  family_in(families_->registry, prometheus::BuildGauge(), gauge).Add(gauge.labels).Set(value);
}

void Metrics::remove(const Series& gauge) {
  auto& family = family_in(families_->registry, prometheus::BuildGauge(), gauge);
  family.Remove(&family.Add(gauge.labels));
}

void Metrics::observe(const Series& histogram, const std::vector<double>& bounds,
                      std::optional<double> value) {
  auto& found = family_in(families_->registry, prometheus::BuildHistogram(), histogram)
                    .Add(histogram.labels, bounds);
  if (value) found.Observe(*value);
}

std::string Metrics::scrape() const {
  return prometheus::TextSerializer().Serialize(families_->registry.Collect());
}

void GaugeGroup::show() {
  for (const auto& [gauge, value] : next_) metrics_.set(gauge, value);
  for (const auto& [gauge, value] : shown_) {
    if (!next_.contains(gauge)) metrics_.remove(gauge);
  }
  shown_ = std::exchange(next_, {});
}

}  // namespace reprieve
