#include "control/guard/resource_calls.h"

#include <fmt/format.h>

#include <chrono>
#include <map>
#include <nlohmann/json.hpp>

#include "kube/client/list.h"
#include "kube/objects/resources.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

std::string pause_path(const std::string& name) { return kPausesPath + ('/' + url_escape(name)); }

Call patch_if_unchanged(const Pause& pause, const char* subresource, nlohmann::json patch) {
  patch["metadata"]["resourceVersion"] = pause.resource_version;
  return {pause_path(pause.name) + subresource, "PATCH", patch.dump(), kMergePatch};
}

std::string outage_path(const std::string& name = "") {
  return group_path(kGuardResources, "outages", "", name);
}

}  // namespace

bool has_guard_resources(Api& api) {
  return static_cast<bool>(api.find({fmt::format("/apis/{}", kGuardResources)}));
}

std::optional<Pauses> list_pauses(Api& api, const Call& terms, const std::string& selector) {
  // By name, since a page that breaks off brings some twice.
  std::map<std::string, Pause> found;
  const auto keep = [&](Json object) {
    found[object["metadata"]["name"].string()] = read_pause(object);
  };
  return unless_status(404, [&] {
    list(api, terms.at(with_query(kPausesPath, {{"labelSelector", selector}})), keep);
    return mapped(found, [](const auto& each) { return each.second; });
  });
}

Pause get_pause(Api& api, const std::string& name) {
  return read_pause(api.get({pause_path(name)}));
}

Pause create_pause(Api& api, const Pause& pause, const Call& terms, bool dry_run) {
  const std::string path = with_query(kPausesPath, {{"dryRun", dry_run ? "All" : ""}});
  return read_pause(api.get(terms.write("POST", path, pause_object(pause))));
}

void resume_pause(Api& api, const Pause& pause, const std::string& user) {
  nlohmann::json patch;
  const Time now = api.now();
  patch["status"]["ended"] = format_time(pause.end_by(now));
  if (!user.empty() && !pause.is_over(now)) patch["status"]["endedBy"] = user;
  api.send(Call().write("PATCH", pause_path(pause.name) + "/status", patch.dump(), kMergePatch));
}

void add_exception(Api& api, const Pause& pause, const PauseSelection& entry) {
  again_on(422, 3, [&] {
    const auto object = api.get({pause_path(pause.name)});
    Pause stored = read_pause(object);
    if (contains(stored.scope.except, entry)) return;
    stored.uid = pause.uid;  // Another Pause of the same name is not the one that was agreed to.
    const std::string patch =
        exception_patch(stored, static_cast<bool>(object["spec"]["except"]), entry);
    api.send(Call().write("PATCH", pause_path(pause.name), patch, kJsonPatch));
  });
}

Call status_patch(const Pause& stored, const Pause& wanted) {
  nlohmann::json status{{"waiting", wanted.counts.waiting},
                        {"spared", wanted.counts.spared},
                        {"evictedAfterwards", wanted.counts.evicted_afterwards}};
  if (wanted.counts.lost > 0) status["lost"] = wanted.counts.lost;
  if (wanted.begun && !stored.begun) status["begun"] = format_time(wanted.start());
  if (wanted.ended && !stored.ended) status["ended"] = format_time(*wanted.ended);
  if (const auto closed = wanted.outage_closed(); closed && !stored.outage_closed()) {
    status[wanted.healthy ? "healthy" : "nodesDeleted"] = format_time(*closed);
    if (stored.in_force(*closed)) status["endedBy"] = "reprieve";
  }
  if (const auto& down = wanted.down; down && down != stored.down) {
    status["down"] = {
        {"nodes", down->names}, {"taints", down->taints}, {"threshold", down->threshold}};
  }
  return patch_if_unchanged(stored, "/status", {{"status", status}});
}

Call ended_label_patch(const Pause& pause, std::optional<Time> now) {
  nlohmann::json patch;
  patch["metadata"]["labels"][kEndedPauseLabel] =
      now ? nlohmann::json(std::to_string(*now)) : nlohmann::json();
  patch["metadata"]["annotations"][kEndedGenerationAnnotation] =
      now ? nlohmann::json(std::to_string(pause.generation)) : nlohmann::json();
  return patch_if_unchanged(pause, "", patch);
}

Call deletion_of(const Pause& pause) {
  nlohmann::json options;
  options["preconditions"] = {{"uid", pause.uid}, {"resourceVersion", pause.resource_version}};
  return {pause_path(pause.name), "DELETE", options.dump()};
}

std::string own_user_name(Api& api) {
  try {
    const auto review = api.get(Call{.timeout = 1s, .attempts = 1}.write(
        "POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews",
        R"({"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"})"));
    return review["status"]["userInfo"]["username"].string();
  } catch (const ApiError&) {
    return "";  // It is only for the record, and must not stand in the way of a pause.
  }
}

void visit_outages(Api& api, const Call& terms, const std::string& selector, ListFrom from,
                   const std::function<void(Json)>& visit, const OnUnreadable& unreadable) {
  const std::string path = with_query(
      outage_path(),
      {{"labelSelector", selector}, {"resourceVersion", from == ListFrom::kCache ? "0" : ""}});
  list(api, terms.at(path), visit, unreadable);
}

std::vector<Outage> list_open_outages(Api& api, const Call& terms, ListFrom from) {
  std::vector<Outage> open;
  visit_outages(api, terms, std::string(kOpenOutageLabel), from, [&](Json object) {
    if (Outage outage = read_outage(object); !outage.ended) open.push_back(std::move(outage));
  });
  return open;
}

OutageRef find_outage(Api& api, const Node& node, const Call& terms) {
  OutageRef found;
  const std::string selector = std::string(kOpenOutageLabel) + '=' + node.uid;
  visit_outages(api, terms, selector, ListFrom::kCache, [&](Json object) {
    Outage outage = read_outage(object);
    if (outage.is_open() && outage.matches(node) && outage.is_verifiable())
      found = std::make_shared<const Outage>(std::move(outage));
  });
  return found;
}

void store_outage(Api& api, const Outage& outage, Call terms) {
  terms.waits_if_busy = false;
  const std::string path =
      with_query(outage_path(outage.name), {{"fieldManager", "reprieve"}, {"force", "true"}});
  api.send(terms.write("PATCH", path, outage_object(outage), "application/apply-patch+yaml"));
}

void delete_outage(Api& api, const std::string& name, Call terms) {
  terms.waits_if_busy = false;
  unless_status(404, [&] { api.send(terms.write("DELETE", outage_path(name))); });
}

}  // namespace reprieve
