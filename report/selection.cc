#include "report/selection.h"

#include <algorithm>
#include <chrono>

#include "control/cache/stored_nodes.h"
#include "kube/objects/objects.h"
#include "policy/model/labels.h"

namespace reprieve {
namespace {

// Up to this many, a request for each node is cheaper than a list of the whole cluster.
constexpr size_t kFewNodes = 8;

// Either name goes into a URL's path or a field selector.
std::string checked_name(std::string_view kind, std::string_view name) {
  if (name.empty() || name.starts_with('.') ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") != std::string_view::npos) {
    throw InputError(excerpt(name) + " cannot be the name of a " + std::string(kind));
  }
  return std::string(name);
}

void keep_node(NodesByName& nodes, Json object) {
  nodes[object["metadata"]["name"].string()] = std::make_shared<const Node>(read_node(object));
}

}  // namespace

std::string namespace_of(const SelectOptions& options, const Caller& caller) {
  if (options.all_namespaces) return "";
  return checked_name("namespace", options.cluster.ns.empty() ? caller.ns : options.cluster.ns);
}

Selection::Selection(Caller caller, SelectOptions options, Needs needs)
    : caller_(std::move(caller)),
      options_(std::move(options)),
      needs_(needs),
      ns_(namespace_of(options_, caller_)) {
  for (const std::string& word : options_.names) named_.insert(WorkloadName::parse(word));
  choose_nodes();
  if (chosen_nodes_ && !ns_.empty() && options_.cluster.ns.empty() && options_.names.empty()) {
    caller_.warn("only pods " + where() + " are selected. Give -A for all that are on those nodes");
  }
  read_pods();
  try {
    read_nodes();
  } catch (const ApiError& error) {
    if (needs.nodes) throw;
    has_all_nodes_ = false;
    caller_.warn(std::string("pods are taken in no order and their deadlines are unknown: ") +
                 error.what());
    return;
  }
  read_manager();
  for (const std::string& name : options_.nodes) {
    if (!node(name)) caller_.warn("there is no node " + name);
  }
}

// Reads the node of that name. With no name, it lists the nodes that the selector takes.
void Selection::fetch_nodes(const std::string& name, const std::string& selector) {
  const auto keep = [&](Json object) { keep_node(nodes_, object); };
  const auto skip = [&](const UnreadableObject& node) {
    has_all_nodes_ = false;
    caller_.warn("node " + node.text());
  };
  if (!name.empty()) return visit_if_found(caller_.api, core_path("nodes", "", name), keep, skip);
  list(caller_.api, {with_query(core_path("nodes"), {{"labelSelector", selector}})}, keep, skip);
  has_listed_nodes_ = selector.empty();
}

bool Selection::wants(const Pod& pod) const {
  return (needs_.every_node || on_chosen_node(pod.node)) && (named_.empty() || is_asked_for(pod));
}

void Selection::choose_nodes() {
  if (!options_.nodes.empty()) chosen_nodes_.emplace();
  for (const std::string& name : options_.nodes) chosen_nodes_->insert(checked_name("node", name));
  if (options_.node_selector.empty()) return;
  fetch_nodes("", options_.node_selector);
  if (nodes_.empty()) caller_.warn("no node matches " + options_.node_selector);
  choose_matching({});  // The API server has applied the selector.
}

void Selection::choose_matching(const Selector& selector) {
  chosen_nodes_.emplace();
  for (const auto& [name, node] : nodes_) {
    const bool is_named = options_.nodes.empty() || contains(options_.nodes, name);
    if (is_named && selects(selector, node->labels)) chosen_nodes_->insert(name);
  }
}

void Selection::read_pods() {
  std::set<WorkloadName> unmatched = named_;
  const auto keep = [&](Json object) {
    const LivePod pod = read_live_pod(object);
    if (!wants(pod)) return;
    pods_.put(pod);
    std::erase_if(unmatched, [&](const WorkloadName& each) { return each.has(pod); });
  };
  const auto unreadable = [&](const UnreadableObject& pod) {
    unreadable_[pod.ns + '/' + pod.name] = "it cannot be read: " + pod.cause;
    unmatched.erase({"Pod", pod.name});
  };
  if (named_.empty() || !std::ranges::all_of(named_, &WorkloadName::is_pod)) {
    // Without its cache, which a paged list may not use, the API server reads every pod each time.
    const bool one_node = !needs_.every_node && chosen_nodes_ && chosen_nodes_->size() == 1;
    const std::string fields = one_node ? "spec.nodeName=" + *chosen_nodes_->begin() : "";
    const std::string path = with_query(
        core_path("pods", ns_), {{"labelSelector", options_.selector}, {"fieldSelector", fields}});
    list(caller_.api, {path}, keep, unreadable);
  } else {
    for (const WorkloadName& pod : named_)
      visit_if_found(caller_.api, core_path("pods", ns_, pod.name), keep, unreadable);
  }
  for (const WorkloadName& each : unmatched) {
    missing_[ns_ + '/' + (each.is_pod() ? each.name : each.text())] =
        each.is_pod() ? "no such pod" : "no selected pod belongs to it";
  }
}

void Selection::read_nodes() {
  std::set<std::string> wanted(options_.nodes.begin(), options_.nodes.end());
  pods_.for_each([&](PodStore::Id id) { wanted.insert(pods_.node(id)); });
  std::erase_if(wanted,
                [&](const std::string& name) { return name.empty() || nodes_.contains(name); });
  if (wanted.size() > kFewNodes) return fetch_nodes("");
  for (const std::string& name : wanted) fetch_nodes(name);
}

std::optional<NodesByName> Selection::every_node() const {
  if (has_listed_nodes_) return nodes();
  NodesByName all;
  const auto keep = [&](Json object) { keep_node(all, object); };
  if (!list_if_allowed(caller_, core_path("nodes"), keep)) return std::nullopt;
  return all;
}

bool Selection::is_whole() const {
  return named_.empty() && options_.selector.empty() && (!chosen_nodes_ || needs_.every_node);
}

bool Selection::on_chosen_node(const std::string& name) const {
  return !chosen_nodes_ || chosen_nodes_->contains(name);
}

void Selection::read_manager() {
  try {
    manager_ =
        read_controller_manager(caller_.api, {.timeout = std::chrono::seconds(2), .attempts = 1});
  } catch (const std::runtime_error&) {
    manager_.reset();  // The rest is worth showing without it.
  }
}

bool Selection::still_selects(const LivePod& pod) const {
  if (!wants(pod)) return false;
  if (options_.selector.empty() || pods_.get(*pods_.find(pod.key())).labels == pod.labels)
    return true;
  bool found = false;
  list(caller_.api,
       {with_query(only_named(core_path("pods", pod.ns), pod.name),
                   {{"labelSelector", options_.selector}})},
       [&](Json) { found = true; });
  return found;
}

bool list_if_allowed(const Caller& caller, const std::string& path,
                     const std::function<void(Json)>& visit) {
  return unless_forbidden([&] {
    list(caller.api, {path}, visit,
         [&](const UnreadableObject& object) { caller.warn(object.text()); });
  });
}

bool Selection::is_empty() const {
  bool empty = true;
  pods_.for_each([&](PodStore::Id id) { empty = empty && !on_chosen_node(pods_.node(id)); });
  return empty;
}

bool Selection::is_asked_for(const Pod& pod) const {
  return names(pod) ||
         std::ranges::any_of(named_, [&](const WorkloadName& each) { return each.has(pod); });
}

void Selection::refresh(const ClusterCache& cache) {
  const Selector of_pods =
      options_.selector.empty() ? Selector() : parse_selector_syntax(options_.selector);
  nodes_ = cache.nodes();
  has_listed_nodes_ = true;
  if (!options_.node_selector.empty())
    choose_matching(parse_selector_syntax(options_.node_selector));
  pods_ = {};
  seen_outages_.clear();
  for (const auto& [name, node] : nodes_) {
    if (OutageRef record = cache.outages().find(name)) seen_outages_[name] = std::move(record);
  }
  const auto keep = [&](PodStore::Id id) {
    if (!needs_.every_node && !on_chosen_node(cache.pods().node(id))) return;
    const LivePod pod = cache.pods().get(id);
    if (selects(of_pods, pod.labels) && wants(pod)) pods_.put(pod);
  };
  if (ns_.empty()) return cache.pods().for_each(keep);
  for (const PodStore::Id id : cache.pods_in(ns_)) keep(id);
}

}  // namespace reprieve
