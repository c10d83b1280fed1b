#include "kube/objects/outage_object.h"

#include <algorithm>

#include "base/json_writing.h"

namespace reprieve {
namespace {

constexpr std::array<std::pair<const char*, int64_t EvictionCounts::*>, 5> kCountFields{
    {{"evictedByKubernetes", &EvictionCounts::by_kubernetes},
     {"evictedByReprieve", &EvictionCounts::by_reprieve},
     {"kept", &EvictionCounts::kept},
     {"lost", &EvictionCounts::lost},
     {"setAside", &EvictionCounts::set_aside}}};

void put_time(nlohmann::json& object, const char* key, Time time) {
  if (time != 0) object[key] = format_time(time);
}

nlohmann::json with_taints(nlohmann::json object, const Taints& taints) {
  for (const Taint& taint : taints) {
    nlohmann::json& entry = object["taints"].emplace_back();
    entry["key"] = taint.key;
    if (!taint.value.empty()) entry["value"] = taint.value;
    if (taint.added) entry["timeAdded"] = format_time(*taint.added);
  }
  return object;
}

Taints read_taints(Json list) {
  Taints taints;
  list.each([&](Json taint) {
    taints.push_back({.key = taint["key"].string(),
                      .value = taint["value"].string(),
                      .added = taint["timeAdded"].time()});
  });
  return taints;
}

nlohmann::json status_object(const Outage& outage) {
  nlohmann::json status{{"nodeUID", outage.node_uid}};
  if (!outage.zone.empty()) status["zone"] = outage.zone;
  if (outage.ended) {
    status["ended"] = format_time(*outage.ended);
    status["howEnded"] = Outage::kEndNames.at(static_cast<size_t>(outage.how_ended));
  }
  put_time(status, "readyChanged", outage.ready_changed);
  put_time(status, "taintsWritten", outage.taints_written);
  for (const TaintPeriod& period : outage.periods)
    status["periods"].push_back(
        with_taints({{"since", format_time(period.since)}, {"seen", period.seen}}, period.taints));
  for (const auto& [name, counts] : outage.workloads) {
    nlohmann::json& entry = status["workloads"].emplace_back();
    entry["name"] = name;
    for (const auto& [field, count] : kCountFields) {
      if (counts.*count != 0) entry[field] = counts.*count;
    }
    put_time(entry, "first", counts.first);
    put_time(entry, "last", counts.last);
  }
  if (!outage.pauses.empty()) status["pauses"] = outage.pauses;
  const EvictionCounts all = outage.total();
  status["evicted"] = all.by_kubernetes + all.by_reprieve;
  status["kept"] = all.kept;
  return status;
}

}  // namespace

Outage read_outage(Json object) {
  const Json status = object["status"];
  Outage outage{.name = object["metadata"]["name"].string(),
                .node = object["spec"]["node"].string(),
                .node_uid = status["nodeUID"].string(),
                .zone = status["zone"].string(),
                .began = object["spec"]["began"].time().value_or(0),
                .ended = status["ended"].time(),
                .ready_changed = status["readyChanged"].time().value_or(0),
                .taints_written = status["taintsWritten"].time().value_or(0)};
  if (const auto* how = std::ranges::find(Outage::kEndNames, status["howEnded"].text());
      how != Outage::kEndNames.end()) {
    outage.how_ended = static_cast<Outage::End>(how - Outage::kEndNames.begin());
  }
  status["periods"].each([&](Json period) {
    outage.periods.push_back(
        {period["since"].time().value_or(0), period["seen"].flag(), read_taints(period["taints"])});
  });
  if (outage.periods.empty()) object.fail("has no status.periods");
  status["workloads"].each([&](Json entry) {
    EvictionCounts& counts = outage.workloads[entry["name"].string()];
    for (const auto& [field, count] : kCountFields)
      counts.*count = entry[field].integer().value_or(0);
    counts.first = entry["first"].time().value_or(0);
    counts.last = entry["last"].time().value_or(0);
  });
  status["pauses"].each([&](Json name) { outage.pauses.push_back(name.string()); });
  return outage;
}

std::string outage_object(const Outage& outage) {
  nlohmann::json metadata{{"name", outage.name}};
  metadata["labels"]["app.kubernetes.io/managed-by"] = "reprieve";
  if (!outage.ended) metadata["labels"][kOpenOutageLabel] = outage.node_uid;
  const nlohmann::json object{
      {"apiVersion", "eviction.reprieve/v1"},
      {"kind", "Outage"},
      {"metadata", std::move(metadata)},
      {"spec", {{"node", outage.node}, {"began", format_time(outage.began)}}},
      {"status", status_object(outage)}};
  return dump_json(object);
}

}  // namespace reprieve
