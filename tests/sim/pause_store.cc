#include "tests/sim/pause_store.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace reprieve::sim {
namespace {

using Tree = nlohmann::json;

bool list_has(const Tree& spec, const char* list, std::string_view name) {
  return !spec.contains(list) || std::count(spec[list].begin(), spec[list].end(), name) > 0;
}

// Each object has one label at most, and each selector asks only for labels' values.
bool selector_takes(const Tree& spec, const char* selector, const Tree& labels) {
  return !spec.contains(selector) || spec[selector].at("matchLabels") == labels;
}

StoredSelection stored_selection(const Tree& spec) {
  StoredSelection selection{
      .only_shut_down = spec.contains("nodeTaints"),
      .needs_node = spec.contains("nodeTaints") || spec.contains("nodeSelector")};
  for (size_t i = 0; i <= kNodeCount; ++i) {
    const bool bound = i < kNodeCount;
    selection.named_nodes.at(i) = list_has(spec, "nodes", bound ? kNodeNames.at(i) : "");
    selection.selected_nodes.at(i) =
        selector_takes(spec, "nodeSelector", bound ? Tree{{"pool", kPools.at(i)}} : Tree());
  }
  for (size_t i = 0; i < 2; ++i) {
    selection.namespaces.at(i) = list_has(spec, "namespaces", kNamespaces.at(i));
    selection.gold.at(i) =
        selector_takes(spec, "podSelector", i == 1 ? Tree{{"tier", "gold"}} : Tree());
  }
  return selection;
}

StoredPause stored_pause(Tree object, int version) {
  object["metadata"]["resourceVersion"] = std::to_string(version);
  const Tree spec = object["spec"];
  StoredPause pause{stored_selection(spec), object["metadata"]["name"], object.dump(),
                    parse_time(spec.value("until", "")),
                    parse_time(object.value("status", Tree::object()).value("ended", ""))};
  pause.from = parse_time(spec.value("from", "")).value_or(0);
  pause.awaits_mark = pause.from > parse_time(object["metadata"].value("creationTimestamp", "")) &&
                      !object.value("status", Tree::object()).contains("begun");
  pause.automatic = pause.name.starts_with("auto");
  pause.labelled = canonical_integer(
      object["metadata"].value("labels", Tree::object()).value("reprieve/ended", ""));
  for (const Tree& entry : spec.value("except", Tree::array())) {
    if (!entry.empty()) pause.except.push_back(stored_selection(entry));
  }
  return pause;
}

}  // namespace

bool StoredSelection::covers_by_name(const StoredPod& pod) const {
  return named_nodes.at(pod.node.value_or(kNodeCount)) &&
         namespaces.at(pod.in_second_namespace()) && gold.at(pod.gold);
}

int PauseStore::create(const std::string& object) {
  Tree pause = Tree::parse(object);
  const std::string name = pause["metadata"]["name"];
  if (pauses_.contains(name)) return 409;
  pause.erase("status");
  pause["metadata"].update({{"uid", std::to_string(++version_)},
                            {"generation", 1},
                            {"creationTimestamp", format_time(scene_.now)}});
  if (scene_.tracing()) scene_.say("    Pause {} is made: {}", name, pause["spec"].dump());
  made(ever_.emplace_back(pauses_[name] = stored_pause(std::move(pause), version_)));
  return 200;
}

int PauseStore::merge(const std::string& name, const std::string& patch) {
  const auto found = pauses_.find(name);
  if (found == pauses_.end()) return 404;
  Tree pause = Tree::parse(found->second.json);
  const Tree before = pause;
  pause.merge_patch(Tree::parse(patch));
  if (pause["metadata"]["resourceVersion"] != before["metadata"]["resourceVersion"]) return 409;
  if (pause == before) return 200;
  const bool had_ended = found->second.ended.has_value();
  if (!had_ended && pause["status"].contains("endedBy")) found_healthy(found->second);
  if (pause["status"].is_null()) pause.erase("status");
  found->second = stored_pause(std::move(pause), ++version_);
  if (found->second.ended && !had_ended) scene_.say("    Pause {} is marked ended", name);
  return 200;
}

void PauseStore::add_exception(const std::string& name, const std::string& entry) {
  Tree pause = Tree::parse(pauses_.at(name).json);
  pause["spec"]["except"].push_back(Tree::parse(entry));
  pause["metadata"]["generation"] = pause["metadata"]["generation"].get<int>() + 1;
  pause["metadata"]["managedFields"] = Tree::parse(R"([{"fieldsV1":{"f:spec":{"f:except":{}}}}])");
  pause["metadata"]["managedFields"][0]["time"] = format_time(scene_.now);
  pauses_.at(name) = stored_pause(std::move(pause), ++version_);
}

int PauseStore::erase(const std::string& name) {
  ++version_;
  any_deleted = true;
  return pauses_.erase(name) > 0 ? 200 : 404;
}

std::string PauseStore::list(std::string_view selector) const {
  std::string items;
  const auto after = canonical_integer(selector.substr(selector.find('>') + 1));
  for (const auto& [name, pause] : pauses_) {
    if (selector.empty() || (after ? pause.labelled > after : !pause.labelled))
      items.append(items.empty() ? "" : ",") += pause.json;
  }
  return R"({"kind":"PauseList","items":[)" + items + "]}";
}

bool PauseStore::covers(const StoredPause& pause, const StoredPod& pod) const {
  const auto takes = [&](const StoredSelection& each) {
    return each.covers_by_name(pod) && each.selected_nodes.at(pod.node.value_or(kNodeCount)) &&
           (!each.only_shut_down || (pod.node && is_shut_down_(*pod.node)));
  };
  return takes(pause) && std::ranges::none_of(pause.except, takes);
}

bool PauseStore::in_force_over(const StoredPod& pod) const {
  return std::ranges::any_of(pauses_, [&](const auto& named) {
    const StoredPause& pause = named.second;
    return !pause.ended && pause.from <= scene_.now &&
           scene_.now < pause.until.value_or(kForever) && covers(pause, pod);
  });
}

bool PauseStore::ever_named(const StoredPod& pod) const {
  return std::ranges::any_of(ever_,
                             [&](const StoredPause& pause) { return pause.covers_by_name(pod); });
}

bool PauseStore::admission_policy_refuses(const StoredPod& pod) const {
  return scene_.setup.admission_policies && std::ranges::any_of(pauses_, [&](const auto& named) {
           const StoredPause& pause = named.second;
           const auto excepts = [&](auto& entry) {
             return !entry.needs_node && entry.covers_by_name(pod);
           };
           return !pause.ended && !pause.labelled && !pause.awaits_mark &&
                  pause.covers_by_name(pod) && std::ranges::none_of(pause.except, excepts);
         });
}

}  // namespace reprieve::sim
