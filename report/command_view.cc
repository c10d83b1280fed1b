#include "report/command_view.h"

#include <algorithm>
#include <functional>

#include "control/guard/gate.h"
#include "control/guard/resource_calls.h"

namespace reprieve {
namespace {

bool may_have_guard(Api& api) {
  try {
    return has_guard_resources(api);
  } catch (const ApiError&) {
    return true;
  }
}

}  // namespace

CommandView::CommandView(const Selection& selection, std::string ns)
    : selection_(selection),
      ns_(std::move(ns)),
      view_{.now = selection.caller().api.now(),
            .policy = std::make_shared<const Policy>(),
            .node = [&selection](const std::string& name) { return selection.node(name); },
            .namespace_named = always(std::shared_ptr<const Namespace>()),
            .outage = [&selection](const std::string& node) { return selection.seen_outage(node); },
            .selector_for = always(Selector()),
            .manager = selection.manager().value_or(ControllerManager()),
            .unread = {.nodes = !selection.has_all_nodes()}} {}

const Installation& CommandView::read_installation() {
  if (installation_) return *installation_;
  const Installation& read = installation_.emplace(selection_.caller(), ns_);
  view_.namespace_named = [&read](const std::string& ns) { return read.namespace_named(ns); };
  view_.selector_for = [&read](const std::string& ns) -> auto& { return read.selector_for(ns); };
  return read;
}

void CommandView::read_policy(const PolicyOptions& options) {
  const Installation& installation = read_installation();
  use_policy(installation.policy(options, [&] { return installation.probe(ns_); }));
}

void CommandView::read_policy_if_any(const PolicyOptions& options, std::string_view consequence) {
  read_installation();
  try {
    read_policy(options);
  } catch (const std::runtime_error& error) {
    if (!options.file.empty() || !options.config_map.empty()) throw;
    if (!consequence.empty())
      selection_.caller().warn(std::string(consequence) + ": " + error.what());
    use_policy(std::nullopt);
  }
}

void CommandView::use_policy(std::optional<Policy> policy) {
  asked_for_policy_ = true;
  has_policy_ = policy.has_value();
  if (policy) view_.policy = std::make_shared<const Policy>(*std::move(policy));
}

void CommandView::read_guard() {
  const Caller& caller = selection_.caller();
  Api& api = caller.api;
  view_.manager = selection_.manager().value_or(ControllerManager());
  view_.now = api.now();
  if (!may_have_guard(api)) return;
  // In an outage, a command must work with whatever it can read.
  const auto fails = [&](const std::function<void()>& read) {
    try {
      read();
      return false;
    } catch (const ApiError& error) {
      if (error.status() != 403 && error.status() != 404) caller.warn(error.what());
      return error.status() != 404;
    }
  };
  std::optional<Pauses> pauses;
  view_.unread.pauses = fails([&] { pauses = list_pauses(api); });
  if (!pauses && !view_.unread.pauses) return;
  view_.guard = GuardState::kOn;
  if (pauses) view_.pauses = std::make_shared<const Pauses>(*std::move(pauses));
  const auto matters = [&](const Pause& pause) { return !pause.is_over(view_.now); };
  if (std::ranges::any_of(*view_.pauses, matters) && !gate_may_work(api))
    view_.guard = GuardState::kNoGate;
  view_.unread.outages = fails([&] {
    std::vector<Outage> open = list_open_outages(api, {}, ListFrom::kCache);
    std::ranges::sort(open, {}, &Outage::began);
    stored_.clear();
    for (const Outage& each : filtered(open, &Outage::is_verifiable))
      stored_[each.node] = std::make_shared<const Outage>(each);
  });
  view_.outage = [this](const std::string& node) { return value_in(stored_, node); };
  if (!asked_for_policy_) read_policy_if_any({}, "");
  view_.unread.policy = !has_policy_;
  view_.now = api.now();
}

Situation CommandView::situation_of(const LivePod& pod, const NodeRef& node) const {
  Situation situation = view_.situation_of(pod, node.get());
  situation.now = selection_.caller().api.now();
  return situation;
}

}  // namespace reprieve
