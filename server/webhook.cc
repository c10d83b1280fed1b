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

  struct Loop {
    std::string controller;  // NAMESPACE/KIND/NAME
    int64_t creations = 0;
  };

  // The few with the most creations, for `status`.
  std::vector<Loop> worst(Time now) const {
    const std::lock_guard lock(mutex_);
    std::vector<Loop> loops;
    for (const auto& [key, run] : runs_) {
      if (run.creations >= kCreationsOfALoop && now <= run.last + kLongestGapInALoop)
        loops.push_back({key.first, run.creations});
    }
    std::ranges::sort(loops, std::greater(), &Loop::creations);
    loops.resize(std::min(loops.size(), kMostLoopsNamed));
    return loops;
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

class Webhook {
 public:
  Webhook(const PolicySource& policy, Lookups& lookups, Metrics& metrics, Api* gate_api,
          Api* events_api)
      : policy_(policy), lookups_(lookups), metrics_(metrics), gate_api_(gate_api) {
    if (events_api == nullptr) return;
    events_.emplace(*events_api, [](std::string_view error) {
      log_warning("events", {{"error", error}});
    });
  }

  HttpResponse handle(Hook hook, const HttpRequest& request) {
    const auto started = Clock::now();
    try {
      Places::Place turn;
      std::optional<Review> review = reader_.read(request, turn);
      if (!review) {
        metrics_.refused("busy");
        return {503, "too many large reviews at once\n"};
      }
      const auto policy = policy_.current();
      const auto deadline = lookup_deadline(request);
      RequestLookups cluster(lookups_, *policy, review->requester, deadline);
      return {200, answer({hook, *review, policy, cluster, started, deadline}), "application/json"};
    } catch (const InputError& error) {
      metrics_.refused("bad-review");
      return {400, fmt::format("cannot read the AdmissionReview: {}\n", error.what())};
    }
  }

 private:
  // One review, with what it is judged by.
  struct Exchange {
    Hook hook;
    Review& review;
    const std::shared_ptr<const Policy>& policy;
    RequestLookups& cluster;
    Clock::time_point started;
    Clock::time_point deadline;

    double seconds() const { return std::chrono::duration<double>(Clock::now() - started).count(); }
  };

  std::string answer(const Exchange& exchange) {
    const auto& [hook, review, policy, cluster, started, deadline] = exchange;
    if (review.evicted && hook == Hook::kValidate && gate_api_ != nullptr)
      return answer_eviction(*review.evicted, exchange);
    // The validating hook is not sent a controller's new pod, so the mutating one answers for both.
    if (hook == Hook::kMutate && review.write && is_controllers_new_pod(*review.write) &&
        !is_probe(review)) {
      auto [mutation, validation] = mutate_and_validate(*policy, *review.write, cluster);
      record(Hook::kMutate, review, mutation, exchange.seconds());
      record(Hook::kValidate, review, validation, std::nullopt);
      if (mutation.change && mutation.mode != Mode::kAudit && !review.dry_run)
        recreations_.note(review.write->object.pod, lookups_.now());
      add_warnings(mutation, validation);
      return write_response(review, mutation);
    }
    const AdmissionResult result = judge(exchange);
    std::string response = write_response(review, result);
    record(hook, review, result, exchange.seconds());
    if (hook == Hook::kValidate) record_change(review, result);
    return response;
  }

  AdmissionResult judge(const Exchange& exchange) const {
    const auto& [hook, review, policy, cluster, started, deadline] = exchange;
    if (is_probe(review)) return answer_probe(hook, *policy);
    if (review.write)
      return (hook == Hook::kMutate ? mutate : validate)(*policy, *review.write, cluster);
    if (hook == Hook::kMutate) return {};
    if (review.ended_pause) return validate_ended_pause(*review.ended_pause);
    if (review.node)
      return validate_node(*policy, review.old_node ? &*review.old_node : nullptr, *review.node);
    return review.config_map ? judge_config_map(review) : AdmissionResult{};
  }

  std::string answer_eviction(const LivePod& pod, const Exchange& exchange) {
    const auto& [hook, review, policy, cluster, started, deadline] = exchange;
    const auto [rule, refusal] =
        ask_gate(pod, policy, cluster.namespace_named(pod.ns), *gate_api_, deadline);
    // The leader logs other refusals, once for all of the eviction controller's tries.
    if (refusal && refusal->why == RefusalCode::kLookupFailed) {
      metrics_.lookup_failed("gate");
      log_warning("eviction refused", {{"pod", review.object.text()}, {"why", refusal->cause}});
    }
    metrics_.decided(Hook::kValidate, review.operation, rule, refusal ? "denied" : "allowed",
                     refusal ? name_of(refusal->why) : "none", exchange.seconds());
    return refusal ? write_refusal(review, refusal->message()) : write_response(review, {});
  }

  AdmissionResult judge_config_map(const Review& review) const {
    const auto& ours = policy_.config_map();
    const Review::ConfigMap& edit = *review.config_map;
    if (!ours || ours->text() != review.object.text() || !edit.changed) return {};
    try {
      if (!edit.policy) throw InputError("the ConfigMap needs this key");
      const Features on = policy_.features();
      parse_policy(*edit.policy,
                   {on.reconciler || edit.expected.reconciler, on.guard || edit.expected.guard,
                    on.fencing || edit.expected.fencing});
      return {};
    } catch (const InputError& error) {
      return {.findings = {{Code::kBadPolicy, {}, error.in(kPolicyKey), {}, Action::kDeny}}};
    }
  }

  // `status` asks with a dry run. The pod is left as it came, to show what the API server injects.
  AdmissionResult answer_probe(Hook hook, const Policy& policy) const {
    const auto& source = policy_.config_map();
    AdmissionResult result{
        .findings = {{Code::kProbe,
                      {},
                      fmt::format("hook={} version={} policy={} mode={} not-ready={} "
                                  "unreachable={} reconcile={} source={}",
                                  name_of(hook), REPRIEVE_VERSION, policy.hash,
                                  name_of(policy.defaults.mode),
                                  policy.builtin_seconds.find(kNotReady)->second.seconds(),
                                  policy.builtin_seconds.find(kUnreachable)->second.seconds(),
                                  policy_.features().reconciler, source ? source->text() : "")}}};
    for (const auto& [controller, creations] : recreations_.worst(lookups_.now())) {
      result.findings.push_back(
          {Code::kProbe, {}, fmt::format("creations={} controller={}", creations, controller)});
    }
    return result;
  }

  // Logs and counts a result. With no `seconds`, the hook had no call of its own, and no latency.
  void record(Hook hook, const Review& review, const AdmissionResult& result,
              std::optional<double> seconds) {
    const std::string_view decision = decision_of(result);
    const std::string_view code =
        result.findings.empty() ? "none" : name_of(result.findings.front().code);
    if (decision != "allowed") {
      log_info(decision, {{"hook", name_of(hook)},
                          {"operation", review.operation},
                          {"kind", review.kind},
                          {"namespace", review.object.ns},
                          {"name", review.object.name},
                          {"rule", result.rule},
                          {"code", result.findings.empty() ? "" : code},
                          {"would", decision != "audited" ? ""
                                    : result.denies()     ? "deny"
                                    : result.change       ? "change"
                                                          : "warn"},
                          {"user", review.write ? review.write->user : std::string_view()},
                          {"dryRun", review.dry_run ? "true" : ""},
                          {"uid", review.uid}});
    }
    metrics_.decided(hook, review.operation, result.rule, decision, code, seconds);
  }

  // Logs a hold, a release, a new time or an undo that the validating hook has admitted.
  void record_change(const Review& review, const AdmissionResult& result) {
    const bool refused = result.denies() && result.mode != Mode::kAudit;
    if (!review.write || !review.write->stored || review.dry_run || refused) return;
    const LivePod& stored = *review.write->stored;
    const auto made = record_of_write(stored.settings, review.write->object.pod.settings,
                                      review.write->user, lookups_.now());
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
              {"uid", review.uid}});
    // The plugin and the reconciler write their own Events.
    if (events_ && made->change.command == LastChange::kAnnotate)
      events_->add(change_event(stored, *made));
  }

  const PolicySource& policy_;
  Lookups& lookups_;
  Metrics& metrics_;
  Api* gate_api_;
  std::optional<EventQueue> events_;
  Recreations recreations_;
  ReviewReader reader_;
};

}  // namespace

HttpService::Routes webhook_routes(const PolicySource& policy, Lookups& lookups, Metrics& metrics,
                                   Api* gate_api, Api* events_api) {
  const auto webhook = std::make_shared<Webhook>(policy, lookups, metrics, gate_api, events_api);
  const auto handler = [&](Hook hook) {
    return [webhook, hook](const HttpRequest& request) { return webhook->handle(hook, request); };
  };
  return {{"/mutate", handler(Hook::kMutate)}, {"/validate", handler(Hook::kValidate)}};
}

}  // namespace reprieve
