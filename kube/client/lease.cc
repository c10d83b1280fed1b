#include "kube/client/lease.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <random>
#include <thread>

#include "base/json.h"
#include "base/json_writing.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

std::string new_identity() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}_{:08x}", host.data(), std::random_device()());
}

class Candidate {
 public:
  Candidate(Api& api, const ObjectName& lease, const LeaseTimes& times)
      : api_(api), name_(lease.name), path_(lease_path(lease)), times_(times) {}

  // Takes or renews the Lease, and says when the write was sent. Nothing if another holds it.
  // Throws ApiError and InputError.
  std::optional<Clock::time_point> claim(const Leadership& leadership,
                                         const std::stop_token& stop) {
    const Call terms{.path = path_, .timeout = times_.request, .attempts = 1, .stop = stop};
    // The holder knows the version from its last write, which saves a request.
    for (bool must_read = holder_ != identity_;; must_read = true) {
      if (must_read) take(api_.find_or_create(terms, "coordination.k8s.io/v1", "Lease", name_));
      const bool ours = holder_ == identity_;
      if (!ours && !holder_.empty() && Clock::now() - changed_ < times_.duration) return {};
      std::string now = format_time(api_.now());
      now.insert(now.size() - 1, ".000000");
      nlohmann::json spec{{"holderIdentity", identity_},
                          {"leaseDurationSeconds", times_.duration.count()},
                          {"renewTime", now}};
      if (!ours) spec["acquireTime"] = now;
      const auto sent = Clock::now();
      try {
        write(spec, leadership.notes(stored_), terms);
        return sent;
      } catch (const ApiError& error) {
        if (error.status() != 409 && error.status() != 404) throw;
        if (!ours) return {};  // Another was quicker.
        if (must_read) throw;
      }
    }
  }

  void resign() {
    const Call terms{.path = path_, .timeout = 1s, .attempts = 1};
    take(api_.get(terms));
    if (holder_ == identity_) write({{"holderIdentity", nullptr}}, {}, terms);
  }

 private:
  std::string version() const { return stored_["metadata"]["resourceVersion"].string(); }

  void write(const nlohmann::json& spec, const LeaseNotes& notes, const Call& terms) {
    nlohmann::json patch{{"metadata", {{"resourceVersion", version()}}}, {"spec", spec}};
    for (const auto& [key, value] : notes)
      patch["metadata"]["annotations"][key] =
          value.empty() ? nlohmann::json() : nlohmann::json(value);
    take(api_.get(terms.write("PATCH", path_, dump_json(patch), kMergePatch)));
  }

  void take(JsonDocument lease) {
    // Machines' clocks differ, so a Lease expires once this process has seen it unchanged for its
    // whole duration.
    if (lease["metadata"]["resourceVersion"].text() != version()) changed_ = Clock::now();
    stored_ = std::move(lease);
    // A Lease that was deleted and created again names no holder, but the old holder still leads.
    const std::string_view holder = stored_["spec"]["holderIdentity"].text();
    const std::string_view uid = stored_["metadata"]["uid"].text();
    if (holder.empty() && uid != holder_uid_) return;
    holder_ = holder;
    holder_uid_ = uid;
  }

  Api& api_;
  const std::string name_;
  const std::string path_;
  const LeaseTimes times_;
  const std::string identity_ = new_identity();
  JsonDocument stored_;
  std::string holder_;
  std::string holder_uid_;
  Clock::time_point changed_;
};

// A term ends on its own timer, since a renewal can hang for good, as in a credential plugin.
class Term {
 public:
  Term(const Leadership& leadership, Clock::time_point end)
      : end_(end),
        leader_([this, &leadership](const std::stop_token& stop) {
          try {
            leadership.lead(stop);
          } catch (const std::exception& error) {
            leadership.trouble(std::string("this term ends early: ") + error.what());
            failed_ = true;
          }
        }),
        timer_([this](const std::stop_token& stop) {
          while (Clock::now() < end_.load() && sleep_for(end_.load() - Clock::now(), stop)) {
          }
          leader_.request_stop();
        }) {}

  void extend(Clock::time_point end) { end_ = end; }
  bool over() const { return leader_.get_stop_token().stop_requested(); }
  bool failed() const { return failed_; }

 private:
  std::atomic<bool> failed_ = false;
  std::atomic<Clock::time_point> end_;
  std::jthread leader_;
  std::jthread timer_;
};

}  // namespace

void run_while_leader(Api& api, const ObjectName& lease, const Leadership& leadership,
                      const std::stop_token& stop, const LeaseTimes& times) {
  Candidate candidate(api, lease, times);
  const auto& trouble = leadership.trouble;
  std::optional<Term> term;
  for (auto next = Clock::now(); sleep_for(next - Clock::now(), stop);) {
    next = Clock::now() + times.retry;
    try {
      if (term && term->failed()) {
        term.reset();
        next += times.retry;  // Another replica gets the first chance.
        candidate.resign();
        continue;
      }
      const auto renewed = candidate.claim(leadership, stop);
      if (term && (!renewed || term->over())) term.reset();
      if (!renewed || Clock::now() >= *renewed + times.term) continue;
      if (!term) term.emplace(leadership, *renewed + times.term);
      term->extend(*renewed + times.term);
    } catch (const std::runtime_error& error) {
      if (!stop.stop_requested()) trouble(fmt::format("lease {}: {}", lease.text(), error.what()));
    }
  }
  if (!term) return;
  term.reset();
  try {
    candidate.resign();
  } catch (const std::runtime_error& error) {
    trouble(fmt::format("lease {} is left to expire: {}", lease.text(), error.what()));
  }
}

}  // namespace reprieve
