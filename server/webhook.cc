#include "server/webhook.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <utility>

#include "control/guard/gate.h"
#include "control/retime/change_events.h"
#include "control/runtime/pod_writer.h"
#include "policy/model/pod.h"
#include "server/log.h"
#include "server/lookups.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

constexpr Time kLongestGapInALoop = 600;
constexpr int64_t kCreationsOfALoop = 4;
constexpr size_t kMostRuns = 1000;
constexpr size_t kMostLoopsNamed = 3;

// Notices a custom controller that creates the same pod again and again, as some do when a pod
// differs from the one that they asked for. Any thread may call. Its memory is bounded.
class Recreations {
 public:
  // The webhook has changed this new pod.
  void note(const Pod& pod, Time now) {
    // An owner's name is free text, and must fit into one word of the probe's answer.
    if (!has_custom_controller(pod) || !is_qualified_name(pod.owner_kind) ||
        !is_dns_subdomain(pod.owner_name) || !is_dns_subdomain(pod.ns) || pod.name.size() > 253)
      return;
    const std::lock_guard lock(mutex_);
    if (runs_.size() == kMostRuns) {
      // Most pods are created once. Forget those first, and forget all if that frees too little.
      std::erase_if(runs_, [&](const auto& each) {
        return each.second.creations == 1 || now > each.second.last + kLongestGapInALoop;
      });
      if (runs_.size() > kMostRuns / 2) runs_.clear();
    }
    Run& run = runs_[{workload_key(pod), pod.name}];
    run = {now > run.last + kLongestGapInALoop ? 1 : run.creations + 1, now};
  }

  // Adds the few controllers with the most creations to the answer to a probe.
  void name_worst(Time now, Findings& findings) const {
    const std::lock_guard lock(mutex_);
    std::multimap<int64_t, std::string, std::greater<>> loops;
    for (const auto& [key, run] : runs_) {
      if (run.creations >= kCreationsOfALoop && now <= run.last + kLongestGapInALoop)
        loops.emplace(run.creations, key.first);
      if (loops.size() > kMostLoopsNamed) loops.erase(std::prev(loops.end()));
    }
    for (const auto& [creations, controller] : loops) {
      findings.push_back(
          {Code::kProbe, {}, fmt::format("creations={} controller={}", creations, controller)});
    }
  }

 private:
  struct Run {
    int64_t creations = 0;
    Time last = 0;
  };

  mutable std::mutex mutex_;
  // By the controller, and the pod's name or generateName.
  std::map<std::pair<std::string, std::string>, Run> runs_;
};

// The answer must be back well before the API server gives up.
Clock::time_point lookup_deadline(const HttpRequest& request) {
  std::string_view timeout = request.timeout;
  if (timeout.ends_with('s')) timeout.remove_suffix(1);
  const int64_t seconds = std::clamp<int64_t>(canonical_integer(timeout).value_or(3), 1, 3);
  return Clock::now() + seconds * 1000ms / 3;
}

bool is_probe(const Review& review) {
  return review.dry_run && review.write && review.write->object.pod.facts.probe;
}

std::string_view decision_of(const AdmissionResult& result) {
  if (!result.change && result.findings.empty()) return "allowed";
  if (result.mode == Mode::kAudit) return "audited";
  if (result.denies()) return "denied";
  return result.change ? "changed" : "warned";
}

// What audit mode kept from happening to a request that has a change or a finding.
std::string_view audited_action(const AdmissionResult& result) {
  if (result.mode != Mode::kAudit) return "";
  if (result.denies()) return "deny";
  return result.change ? "change" : "warn";
}

// What all reviews share.
struct Webhook {
  const PolicySource& source;
  Metrics& metrics;
  Api* api;
  Lookups lookups{api, metrics, source.features().guard};
  std::optional<EventQueue> events;
  Recreations recreations;
  ReviewReader reader;
};

// One review, with what it is judged by.
class Exchange {
 public:
  Exchange(Webhook& webhook, Hook hook, Review& review, Clock::time_point started,
           Clock::time_point deadline)
      : webhook_(webhook), hook_(hook), review_(review), started_(started), deadline_(deadline) {}

  std::string answer() {
    if (review_.evicted && hook_ == Hook::kValidate && cluster_.has_guard())
      return answer_eviction(*review_.evicted);
    // The validating hook is not sent a controller's new pod, so the mutating one answers for both.
    if (hook_ == Hook::kMutate && review_.write && is_controllers_new_pod(*review_.write) &&
        !is_probe(review_)) {
      auto [mutation, validation] = mutate_and_validate(*policy_, *review_.write, cluster_);
      record(Hook::kMutate, mutation, elapsed());
      record(Hook::kValidate, validation, std::nullopt);
      if (mutation.change && mutation.mode != Mode::kAudit && !review_.dry_run)
        webhook_.recreations.note(review_.write->object.pod, cluster_.now());
      add_warnings(mutation, validation);
      return write_response(review_, mutation);
    }
    const AdmissionResult result = judge();
    std::string response = write_response(review_, result);
    record(hook_, result, elapsed());
    if (hook_ == Hook::kValidate) record_change(result);
    return response;
  }

 private:
  double elapsed() const { return std::chrono::duration<double>(Clock::now() - started_).count(); }

  AdmissionResult judge() {
    if (is_probe(review_)) return answer_probe();
    if (review_.write)
      return (hook_ == Hook::kMutate ? mutate : validate)(*policy_, *review_.write, cluster_);
    if (hook_ == Hook::kMutate) return {};
    if (review_.ended_pause) return validate_ended_pause(*review_.ended_pause);
    if (review_.node)
      return validate_node(*policy_, review_.old_node ? &*review_.old_node : nullptr,
                           *review_.node);
    return review_.config_map ? judge_config_map() : AdmissionResult{};
  }

  std::string answer_eviction(const LivePod& pod) {
    const auto [rule, refusal] =
        ask_gate(pod, policy_, cluster_.namespace_named(pod.ns), *webhook_.api, deadline_);
    // The leader logs other refusals, once for all of the eviction controller's tries.
    if (refusal && refusal->why == RefusalCode::kLookupFailed) {
      webhook_.metrics.lookup_failed("gate");
      log_warning("eviction refused", {{"pod", review_.object.text()}, {"why", refusal->cause}});
    }
    webhook_.metrics.decided(Hook::kValidate, review_.operation, rule,
                             refusal ? "denied" : "allowed",
                             refusal ? name_of(refusal->why) : "none", elapsed());
    return refusal ? write_refusal(review_, refusal->message()) : write_response(review_, {});
  }

  AdmissionResult judge_config_map() const {
    const auto& ours = webhook_.source.config_map();
    const Review::ConfigMap& edit = *review_.config_map;
    if (!ours || ours->text() != review_.object.text() || !edit.changed) return {};
    try {
      if (!edit.policy) throw InputError("the ConfigMap needs this key");
      const Features on = webhook_.source.features();
      parse_policy(*edit.policy,
                   {on.reconciler || edit.expected.reconciler, on.guard || edit.expected.guard,
                    on.fencing || edit.expected.fencing});
      return {};
    } catch (const InputError& error) {
      return {.findings = {{Code::kBadPolicy, {}, error.in(kPolicyKey), {}, Action::kDeny}}};
    }
  }

  // `status` asks with a dry run. The pod is left as it came, to show what the API server injects.
  AdmissionResult answer_probe() {
    const auto& source = webhook_.source.config_map();
    const std::string facts = fmt::format(
        "hook={} version={} policy={} mode={} not-ready={} unreachable={} reconcile={} source={}",
        name_of(hook_), REPRIEVE_VERSION, policy_->hash, name_of(policy_->defaults.mode),
        policy_->builtin_seconds.find(kNotReady)->second.seconds(),
        policy_->builtin_seconds.find(kUnreachable)->second.seconds(),
        webhook_.source.features().reconciler, source ? source->text() : "");
    AdmissionResult result{.findings = {{Code::kProbe, {}, facts}}};
    webhook_.recreations.name_worst(cluster_.now(), result.findings);
    return result;
  }

  // Logs and counts a result. With no `seconds`, the hook had no call of its own, and no latency.
  void record(Hook hook, const AdmissionResult& result, std::optional<double> seconds) {
    const std::string_view decision = decision_of(result);
    const std::string_view code =
        result.findings.empty() ? "none" : name_of(result.findings.front().code);
    if (decision != "allowed") {
      log_info(decision, {{"hook", name_of(hook)},
                          {"operation", review_.operation},
                          {"kind", review_.kind},
                          {"namespace", review_.object.ns},
                          {"name", review_.object.name},
                          {"rule", result.rule},
                          {"code", result.findings.empty() ? "" : code},
                          {"would", audited_action(result)},
                          {"user", review_.write ? review_.write->user : std::string_view()},
                          {"dryRun", review_.dry_run ? "true" : ""},
                          {"uid", review_.uid}});
    }
    webhook_.metrics.decided(hook, review_.operation, result.rule, decision, code, seconds);
  }

  // Logs a hold, a release, a new time or an undo that the validating hook has admitted.
  void record_change(const AdmissionResult& result) {
    const bool refused = result.denies() && result.mode != Mode::kAudit;
    if (!review_.write || !review_.write->stored || review_.dry_run || refused) return;
    const LivePod& stored = *review_.write->stored;
    const auto made = record_of_write(stored.settings, review_.write->object.pod.settings,
                                      review_.write->user, cluster_.now());
    if (!made) return;
    log_info("pod changed",
             {{"command", made->change.command},
              {"namespace", stored.ns},
              {"name", stored.name},
              {"user", made->change.by},
              {"old", made->old_time},
              {"new", made->new_time},
              {"deadline", made->new_deadline ? format_time(*made->new_deadline) : ""},
              {"reason", made->change.reason},
              {"uid", review_.uid}});
    // The plugin and the reconciler write their own Events.
    if (webhook_.events && made->change.command == LastChange::kAnnotate)
      webhook_.events->add(change_event(stored, *made));
  }

  Webhook& webhook_;
  const Hook hook_;
  Review& review_;
  const Clock::time_point started_;
  const Clock::time_point deadline_;
  const std::shared_ptr<const Policy> policy_ = webhook_.source.current();
  RequestLookups cluster_{webhook_.lookups, *policy_, review_.requester, deadline_};
};

HttpResponse handle_review(Webhook& webhook, Hook hook, const HttpRequest& request) {
  const auto started = Clock::now();
  try {
    Pool<JsonParser>::Loan turn;
    std::optional<Review> review = webhook.reader.read(request, turn);
    if (!review) {
      webhook.metrics.refused("busy");
      return {503, "too many large reviews at once\n"};
    }
    Exchange exchange(webhook, hook, *review, started, lookup_deadline(request));
    return {200, exchange.answer(), "application/json"};
  } catch (const InputError& error) {
    webhook.metrics.refused("bad-review");
    return {400, fmt::format("cannot read the AdmissionReview: {}\n", error.what())};
  }
}

}  // namespace

HttpService::Routes webhook_routes(const PolicySource& policy, Metrics& metrics, Api* api,
                                   bool writes_events) {
  const std::shared_ptr<Webhook> webhook(new Webhook{policy, metrics, api});
  const auto trouble = [](std::string_view error) { log_warning("events", {{"error", error}}); };
  if (writes_events && api != nullptr) webhook->events.emplace(*api, trouble);
  const auto handler = [&](Hook hook) {
    return [=](const HttpRequest& request) { return handle_review(*webhook, hook, request); };
  };
  return {{"/mutate", handler(Hook::kMutate)}, {"/validate", handler(Hook::kValidate)}};
}

}  // namespace reprieve
