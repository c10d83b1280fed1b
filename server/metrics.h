// The Prometheus metrics. No label takes its value from a request. Any thread may call.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reprieve {

enum class Hook { kMutate, kValidate };
inline std::string_view name_of(Hook hook) { return hook == Hook::kMutate ? "mutate" : "validate"; }

// One metric with one set of labels. It appears in a scrape once it has been counted or set.
struct Series {
  using Labels = std::map<std::string, std::string>;
  std::string name;
  std::string help;
  Labels labels;
  auto operator<=>(const Series&) const = default;
};

class Metrics {
 public:
  Metrics();
  ~Metrics();

  void decided(Hook hook, std::string_view operation, std::string_view rule,
               std::string_view decision, std::string_view code, std::optional<double> seconds);
  void refused(std::string_view reason);
  void lookup_failed(std::string_view lookup, double times = 1);

  // These look the series up by its name, which is too slow for a review. A counter that first
  // appears at 1 shows no increase, so count it by 0 at the start.
  void count(const Series& counter, double by = 1);
  void set(const Series& gauge, double value);
  void remove(const Series& gauge);
  // With no `value`, this only makes the histogram appear.
  void observe(const Series& histogram, const std::vector<double>& bounds,
               std::optional<double> value);

  // In the text exposition format.
  std::string scrape() const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

// Gauges that come and go together. They last as long as this does.
class GaugeGroup {
 public:
  explicit GaugeGroup(Metrics& metrics) : metrics_(metrics) {}
  GaugeGroup(const GaugeGroup&) = delete;
  ~GaugeGroup() { show(); }

  template <typename Number>
  void add(Series gauge, Number value) {
    next_[std::move(gauge)] = static_cast<double>(value);
  }

  // Sets those that were added since the last call, and removes the others.
  void show();

 private:
  Metrics& metrics_;
  std::map<Series, double> shown_;
  std::map<Series, double> next_;
};

}  // namespace reprieve
