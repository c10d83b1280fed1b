#include "tests/sim/processes.h"

#include <algorithm>
#include <utility>

#include "kube/client/list.h"

namespace reprieve::sim {
namespace {

using Resource = ClusterCache::Resource;
constexpr std::array kResources{Resource::kNamespaces, Resource::kNodes, Resource::kPods};

Caller caller_for(Api& api, Scene& scene) {
  return {api, "default", [&scene](std::string_view text) { scene.say("    warning: {}", text); }};
}

SelectOptions selecting(std::optional<size_t> slot) {
  if (!slot) return {.all_namespaces = true};
  const StoredPod pod{.slot = *slot};
  return {.cluster = {.ns = std::string(pod.ns())}, .names = {std::string(pod.name())}};
}

WriteRequest request_for(const Intent& intent) {
  const auto kind = static_cast<int>(intent.kind) - static_cast<int>(Intent::Kind::kHold);
  const bool syncs = intent.kind == Intent::Kind::kSync;
  return {.kind = static_cast<WriteRequest::Kind>(kind),
          .set = {EvictAfter(intent.time), intent.from_now, intent.no_wait},
          .allow_earlier = syncs ? intent.policies.front().earlier : intent.allow_earlier};
}

}  // namespace

Process::Process(const Host& host, Sender sender)
    : host_(host), api_(host.scene, host.server, host.ambush, std::move(sender)) {}

void Process::start(std::function<void()> call, Done done) {
  calls_.emplace_back(std::move(call), std::move(done));
}

void Process::drive(Retimer& retimer) {
  driven_ = &retimer;
  retimer.watch_settled(std::nullopt);
}

bool Process::take_step() {
  for (auto& call : std::exchange(calls_, {})) steps_.push_back(std::move(call));
  if (steps_.empty()) return false;
  auto [call, done] = std::move(steps_.front());
  steps_.pop_front();
  run(call, std::move(done))();
  return true;
}

void Process::report(const Outcome& outcome) {
  constexpr std::array kResults{"changed", "already so", "left alone", "not changed", "unfinished"};
  host_.scene.say("    {} is told: {} {}. {}", api_.sender.user.name, outcome.pod.name,
                  kResults.at(static_cast<size_t>(outcome.result)), outcome.note);
  host_.reported(outcome);
}

Command::Command(const Host& host, const Sender& sender, std::optional<size_t> slot)
    : Process(host, sender),
      planner_(caller_for(api_, host.scene), selecting(slot), request_for(sender.intent)) {
  drive(retimer_);
  const auto changes = planner_.plan_all([&](PodStore::Id, const LivePod& pod, const Plan& plan) {
    if (!plan.writes()) host_.scene.say("    {} is not written. {}", pod.name, plan.note);
  });
  const PlanPod plan = planner_.plan_to_write({std::string(planner_.request().name()), api_.now()});
  for (const auto& change : changes) {
    LivePod pod = planner_.selection().pods().get(change.id);
    const NodeRef node = planner_.selection().node(pod.node);
    retimer_.add(std::move(pod), node, plan, change.urgent);
  }
}

std::optional<Deadline> deadline_shown(const Host& host, const StoredPod& pod) {
  std::optional<Ambush> none;
  Connection api(host.scene, host.server, none, {kOperator});
  const Selection selection(caller_for(api, host.scene), selecting(pod.slot), {});
  CommandView view(selection);
  view.read_guard();
  return verdict(selection.pods().get(0), view.get()).deadline;
}

bool Command::step() {
  retimer_.step();
  return take_step();
}

Leader::Leader(const Host& host)
    : Process(host, {kLeader, "reprieve", {.kind = Intent::Kind::kSync}}),
      view_(api_, cache_, *this, troubles_,
            {.guard = host.scene.setup.guard, .reconciles = host.scene.setup.reconciler},
            [&server = host.server] { return server.policy->parsed; }) {
  drive(reconciler_.retimer());
  if (host.scene.setup.guard)
    guard_.emplace(view_, report_).hold_back_until(host.server.holds_back_until);
}

void Leader::note(const GuardEvent& event) {
  if (!event.on_pod ||
      (event.on_pod->reason != "EvictionBlocked" && event.on_pod->reason != "EvictionWaits"))
    return;
  host_.scene.say("    {} is blocked: {}", event.on_pod->pod.name, event.code);
  told_.insert(event.on_pod->uid);
}

bool Leader::has_told_of(int uid) const {
  const auto& counts = guard_->counts();
  return counts && std::ranges::max(counts->pods.blocked) > 0 &&
         told_.contains(std::to_string(uid));
}

// True if some call has finished.
bool Leader::make_calls() {
  constexpr Seconds kTimeout = 30;
  const Time now = host_.scene.now;
  for (auto& [call, done] : std::exchange(calls_, {})) {
    auto result = run(call, std::move(done));
    results_.emplace(now + (std::exchange(api_.hung, false) ? kTimeout : 0), std::move(result));
  }
  return !results_.empty() && results_.begin()->first <= now;
}

std::optional<Deadline> Leader::deadline_of(const LivePod& pod) {
  ClusterView view = view_.current();
  view.manager.started = host_.server.manager_started();
  return verdict(pod, view).deadline;
}

bool Leader::step() {
  const auto now = host_.scene.instant();
  // A node can change while the pods are being listed.
  for (int round = 0; round < 2; ++round) {
    for (const Resource resource : kResources) follow_watch(resource);
  }
  while (!results_.empty() && results_.begin()->first <= host_.scene.now)
    results_.extract(results_.begin()).mapped()();
  if (guard_) {
    bring_leases();
    const int pauses = host_.server.pauses.version();
    if (is_watching() && std::exchange(pauses_version_, pauses) != pauses) guard_->pauses_changed();
    view_.step();
    const bool more = guard_->step(now);
    if (!host_.server.away) host_.server.holds_back_until = guard_->node_report().holds_back_until;
    if (make_calls() || more) return true;
  }
  // It learns of a restart of the controller manager at once. A real one may be 30 s behind, and
  // then takes the timer from before the restart for the one that a pod has.
  view_.current().manager.started = host_.server.manager_started();
  reconciler_.step();
  api_.sender.intent.policies.assign(1, host_.server.policy->spec);
  return take_step();
}

void Leader::watched(Resource resource, std::string object, bool deleted, bool is_news) {
  watch(resource).has_news = watch(resource).has_news || is_news;
  watch(resource).backlog.emplace_back(std::move(object), deleted);
}

void Leader::lag_until(Resource resource, Time time, bool breaks) {
  watch(resource).lags_until = time;
  if (!breaks) return;
  watch(resource).must_list = true;
  cache_.set_current(resource, false);
}

void Leader::catch_up() {
  for (Watch& each : watches_) each.lags_until = 0;
}

bool Leader::lagging() const {
  return std::ranges::any_of(std::span(watches_).first(kResources.size()),
                             [&](const Watch& each) { return each.must_list || each.has_news; });
}

bool Leader::is_watching() const {
  return std::ranges::none_of(std::span(watches_).first(kResources.size()), [&](const Watch& each) {
    return each.must_list || host_.scene.now < each.lags_until;
  });
}

bool Leader::follows_leases() const {
  return !watches_.back().must_list && host_.scene.now >= watches_.back().lags_until;
}

// Kubelets renew all the time, so the simulation makes up only the newest renewal of each.
void Leader::bring_leases() {
  for (size_t node = 0; node < kNodeCount && follows_leases() && !host_.server.away; ++node) {
    const bool exists = host_.server.node(node).exists;
    const Time renewed = exists ? host_.server.lease_renewed(node) : 0;
    if (std::exchange(leases_brought_.at(node), renewed) != renewed)
      watched(Resource::kLeases, api_.lease_of(node), !exists);
  }
  follow_watch(Resource::kLeases);
}

void Leader::fill(Resource resource) {
  constexpr std::array kNames{"pods", "nodes", "namespaces", "leases"};
  const auto* name = kNames.at(static_cast<size_t>(resource));
  cache_.listing(resource);
  try {
    list(api_, {core_path(name)}, [&](Json object) { cache_.changed(resource, object); });
  } catch (const InputError& error) {
    host_.scene.fail("no-one-object/list", "the list of {} fails: {}", name, error.what());
  }
  cache_.listed(resource);
  cache_.set_current(resource, true);
}

void Leader::follow_watch(Resource resource) {
  static JsonParser parser;
  Watch& feed = watch(resource);
  if (host_.scene.now < feed.lags_until || host_.server.away) return;
  if (feed.must_list) {
    try {
      fill(resource);
    } catch (const ApiError&) {
      return;
    }
    feed = {.must_list = false};
  }
  feed.has_news = false;
  for (; !feed.backlog.empty(); feed.backlog.pop_front()) {
    const auto& [object, deleted] = feed.backlog.front();
    try {
      (cache_.*(deleted ? &ClusterCache::deleted : &ClusterCache::changed))(resource,
                                                                            parser.parse(object));
    } catch (const InputError& error) {
      host_.scene.fail("no-one-object/watch", "the leader cannot read an object: {}", error.what());
    }
  }
}

}  // namespace reprieve::sim
