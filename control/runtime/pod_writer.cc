#include "control/runtime/pod_writer.h"

#include <chrono>
#include <utility>

#include "base/json_writing.h"
#include "base/text.h"
#include "kube/objects/objects.h"
#include "policy/guard/verdict.h"

namespace reprieve {
namespace {

constexpr int kMostConflicts = 10;

bool same_for_planning(const LivePod& a, const LivePod& b) {
  return a.uid == b.uid && a.settings == b.settings && a.node == b.node && a.labels == b.labels &&
         a.owner_kind == b.owner_kind && a.left_alone() == b.left_alone() &&
         a.status.scheduled == b.status.scheduled && a.status.finished == b.status.finished;
}

}  // namespace

Written write_pod(Api& api, LivePod& pod, const EvictionSettings& next, bool dry_run,
                  const std::stop_token& stop) {
  const std::string path = core_path("pods", pod.ns, pod.name);
  const Call terms{.path = path, .stop = stop};
  const std::string target =
      with_query(path, {{"fieldManager", "reprieve"}, {"dryRun", dry_run ? "All" : ""}});
  for (int conflicts = 1;; ++conflicts) {
    try {
      Answer answer =
          api.send(terms.write("PATCH", target, conditional_patch(pod, next), kJsonPatch));
      pod = read_live_pod(JsonDocument(answer.body));
      return {Written::Kind::kYes, std::move(answer.warnings)};
    } catch (const ApiError& error) {
      if (error.status() == 404) return {Written::Kind::kGone};
      // A patch that no longer applies is a 422, like one that is invalid.
      if (error.status() != 409 && error.status() != 422) throw;
      const auto stored = api.find(terms);
      if (!stored) return {Written::Kind::kGone};
      const LivePod known = std::exchange(pod, read_live_pod(stored));
      if (pod.resource_version == known.resource_version) throw;
      // The write was stored, and its answer lost.
      if (pod.uid == known.uid && pod.settings == next) return {};
      if (!same_for_planning(pod, known)) return {Written::Kind::kEdited};
      if (conflicts == kMostConflicts) throw;
    }
  }
}

Written write_nudge(Api& api, LivePod& pod, const Namespace* ns, bool dry_run,
                    const std::stop_token& stop) {
  EvictionSettings next = pod.settings;
  const auto changed = nudged(next, TolerationLimits::of(pod, ns));
  if (!changed) throw InputError("no change of its tolerations is allowed. Delete the pod");
  next.tolerations = *changed;
  return write_pod(api, pod, next, dry_run, stop);
}

void write_event(Api& api, const PodEvent& event, const std::stop_token& stop) {
  constexpr size_t kLongestMessage = 1024;
  const std::string now = format_time(api.now());
  const bool is_node = event.pod.ns.empty();
  nlohmann::json object{{"involvedObject",
                         {{"apiVersion", "v1"},
                          {"kind", is_node ? "Node" : "Pod"},
                          {"namespace", event.pod.ns},
                          {"name", event.pod.name},
                          {"uid", event.uid}}},
                        {"type", event.type},
                        {"reason", event.reason},
                        {"message", printable(event.message, kLongestMessage)},
                        {"source", {{"component", "reprieve"}}},
                        {"count", 1},
                        {"firstTimestamp", now},
                        {"lastTimestamp", now}};
  if (event.occasion.empty()) {
    object["metadata"]["generateName"] = "reprieve-";
  } else {
    object["metadata"]["name"] = "reprieve-" + event.uid + '-' + event.occasion;
  }
  const Call terms{.timeout = std::chrono::seconds(10), .stop = stop};
  const std::string path = core_path("events", is_node ? "default" : event.pod.ns);
  // The message may quote an answer that is not UTF-8.
  unless_status(409, [&] { api.send(terms.write("POST", path, dump_json(object))); });
}

EventQueue::EventQueue(Api& api, std::function<void(std::string_view)> trouble)
    : api_(api),
      trouble_(std::move(trouble)),
      thread_([this](const std::stop_token& stop) { write_all(stop); }) {}

void EventQueue::add(PodEvent event) {
  constexpr size_t kLongestBacklog = 10'000;
  const std::lock_guard lock(mutex_);
  if (backlog_.size() < kLongestBacklog) backlog_.push_back(std::move(event));
  added_.notify_one();
}

void EventQueue::write_all(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    if (!added_.wait(lock, stop, [&] { return !backlog_.empty(); })) return;
    const PodEvent event = std::move(backlog_.front());
    backlog_.pop_front();
    lock.unlock();
    try {
      write_event(api_, event, stop);
    } catch (const std::exception& error) {
      if (!stop.stop_requested())
        trouble_("no Event for " + event.pod.text() + ": " + error.what());
    }
  }
}

}  // namespace reprieve
