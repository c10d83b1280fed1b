#include "control/cache/pod_store.h"

#include <array>
#include <bit>
#include <cstring>
#include <type_traits>
#include <utility>

#include "policy/model/pod.h"

namespace reprieve {
namespace {

// Most of a status is zero, so only the other words are kept, after a mask that says which.
using StatusWords = std::array<uint32_t, sizeof(LivePod::Status) / sizeof(uint32_t)>;
static_assert(StatusWords().size() <= 32);

// Packer and Unpacker take the same calls, so each list of fields below serves both. A call of a
// Packer returns all its bytes.
class Packer {
 public:
  template <typename... Fields>
  const std::string& operator()(const Fields&... fields) {
    (add(fields), ...);
    return bytes_;
  }

 private:
  template <typename Plain>
  void add(const Plain& value) {
    static_assert(std::is_trivially_copyable_v<Plain>);
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void add(const LivePod::Status& status) {
    StatusWords words{};
    std::memcpy(words.data(), &status, sizeof status);
    uint32_t present = 0;
    for (size_t i = 0; i < words.size(); ++i) present |= words[i] != 0 ? 1U << i : 0;
    add(present);
    for (const uint32_t word : words) {
      if (word != 0) add(word);
    }
  }
  template <typename Value>
  void add(const std::optional<Value>& value) {
    add(value.has_value());
    if (value) add(*value);
  }
  void add(const std::string& text) {
    add(static_cast<uint32_t>(text.size()));
    bytes_ += text;
  }
  void add(const StateAnnotation& state) { add(state.text()); }
  void add(const Labels& labels) { add(labels.packed()); }
  void add(const Toleration& one) { (*this)(one.key, one.op, one.value, one.effect, one.seconds); }
  template <typename Item>
  void add(const std::vector<Item>& list) {
    add(static_cast<uint32_t>(list.size()));
    for (const Item& each : list) add(each);
  }

  std::string bytes_;
};

class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}
  template <typename... Fields>
  void operator()(Fields&... fields) {
    (take(fields), ...);
  }

 private:
  template <typename Plain>
  void take(Plain& value) {
    std::memcpy(&value, rest_.data(), sizeof value);
    rest_.remove_prefix(sizeof value);
  }
  template <typename Value>
  Value taken() {
    Value value{};
    take(value);
    return value;
  }
  template <typename Value>
  void take(std::optional<Value>& value) {
    if (taken<bool>()) value = taken<Value>();
  }
  void take(LivePod::Status& status) {
    StatusWords words{};
    for (auto left = taken<uint32_t>(); left != 0; left &= left - 1)
      take(words.at(std::countr_zero(left)));
    status = std::bit_cast<LivePod::Status>(words);
  }
  void take(std::string& text) {
    const auto size = taken<uint32_t>();
    text = rest_.substr(0, size);
    rest_.remove_prefix(size);
  }
  void take(StateAnnotation& state) {
    if (auto text = taken<std::optional<std::string>>()) state = StateAnnotation(*std::move(text));
  }
  void take(Labels& labels) { labels = Labels::unpack(taken<std::string>()); }
  void take(Toleration& one) { (*this)(one.key, one.op, one.value, one.effect, one.seconds); }
  template <typename Item>
  void take(std::vector<Item>& list) {
    list.resize(taken<uint32_t>());
    for (Item& each : list) take(each);
  }

  std::string_view rest_;
};

decltype(auto) own_fields(auto&& visit, auto& pod) {
  return visit(pod.uid, pod.resource_version, pod.facts, pod.status, pod.aside);
}

decltype(auto) workload_fields(auto&& visit, auto& pod) {
  return visit(pod.owner_kind, pod.owner_name, pod.priority_class, pod.labels,
               pod.pinned_node_labels, pod.descheduler_evict, pod.replace_after, pod.controller_uid,
               pod.claims, pod.deletion_cost, pod.own_cost);
}

decltype(auto) settings_fields(auto&& visit, auto& settings) {
  return visit(settings.tolerations, settings.evict, settings.evict_after, settings.state);
}

}  // namespace

PodStore::Id PodStore::put(const LivePod& pod) {
  const auto [named, is_new] = ids_.try_emplace(pod.key());
  if (is_new && free_.empty()) {
    named->second = static_cast<Id>(records_.size());
    records_.emplace_back();
  } else if (is_new) {
    named->second = free_.back();
    free_.pop_back();
  }
  const Record old = std::exchange(
      records_[named->second],
      {&named->first, own_fields(Packer(), pod), share(pod.node), share(replica_set_of(pod)),
       share(workload_fields(Packer(), pod)), share(settings_fields(Packer(), pod.settings))});
  if (!is_new) unshare(old);
  return named->second;
}

void PodStore::erase(Id id) {
  const Record old = std::exchange(records_[id], {});
  unshare(old);
  ids_.erase(ids_.find(*old.key));
  free_.push_back(id);
}

std::optional<PodStore::Id> PodStore::find(const std::string& key) const {
  const auto found = ids_.find(key);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

LivePod PodStore::get(Id id) const {
  const Record& record = records_[id];
  const size_t slash = record.key->find('/');
  LivePod pod;
  pod.ns = record.key->substr(0, slash);
  pod.name = record.key->substr(slash + 1);
  pod.node = record.node->first;
  own_fields(Unpacker(record.own), pod);
  workload_fields(Unpacker(record.workload->first), pod);
  settings_fields(Unpacker(record.settings->first), pod.settings);
  return pod;
}

std::string PodStore::uid(Id id) const {
  std::string first_own_field;
  Unpacker(records_[id].own)(first_own_field);
  return first_own_field;
}

PodStore::Shared PodStore::share(const std::string& text) {
  auto& entry = *shared_.try_emplace(text, 0).first;
  ++entry.second;
  return &entry;
}

void PodStore::unshare(const Record& record) {
  for (Shared entry : {record.node, record.replica_set, record.workload, record.settings}) {
    if (--entry->second == 0) shared_.erase(shared_.find(entry->first));
  }
}

}  // namespace reprieve
