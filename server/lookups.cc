#include "server/lookups.h"

#include <chrono>
#include <nlohmann/json.hpp>

#include "control/cache/stored_nodes.h"
#include "control/guard/resource_calls.h"
#include "kube/client/list.h"
#include "kube/objects/objects.h"
#include "server/log.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestWaitForWatch = 3s;
constexpr auto kAccessMemory = 5s;
constexpr size_t kMostAccessAnswers = 1024;
constexpr size_t kLongestAccessQuestion = 16384;

std::string access_question(const Requester& user, const std::string& ns) {
  nlohmann::json spec{
      {"user", user.name}, {"uid", user.uid}, {"groups", user.groups}, {"extra", user.extra}};
  spec["resourceAttributes"] = {{"verb", "reprieve"}, {"resource", "pods"}, {"namespace", ns}};
  return nlohmann::json{{"apiVersion", "authorization.k8s.io/v1"},
                        {"kind", "SubjectAccessReview"},
                        {"spec", std::move(spec)}}
      .dump();
}

}  // namespace

Lookups::Lookups(Api* api, Metrics& metrics, bool has_guard)
    : api_(api), metrics_(metrics), has_guard_(has_guard) {
  if (api_ == nullptr) return;
  const auto locked = [this](auto action) {
    return [this, action](const auto&... arguments) {
      const std::lock_guard lock(mutex_);
      action(arguments...);
      watch_tried_.notify_all();
    };
  };
  const auto listing = [this] {
    if (watching_) watching_ = false;
    namespaces_.begin_list();
  };
  namespace_watch_ =
      start_following(*api_, core_path("namespaces"),
                      {.listing = locked(listing),
                       .changed = locked([this](Json object) { namespaces_.put(object); }),
                       .deleted = locked([this](Json object) { namespaces_.erase(object); }),
                       .listed = locked([this] { namespaces_.end_list(); }),
                       .current = locked([this] { watching_ = true; }),
                       .broken = locked([this](const ApiError&, bool) { watching_ = false; })});
  std::unique_lock lock(mutex_);
  watch_tried_.wait_for(lock, kLongestWaitForWatch, [this] { return watching_.has_value(); });
}

Time RequestLookups::now() {
  return shared_.api_ != nullptr
             ? shared_.api_->now()
             : std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
}

template <typename Ask>
auto RequestLookups::ask_server(std::string_view lookup, Ask ask) {
  try {
    if (shared_.api_ == nullptr)
      throw InputError("no cluster: there is no --kubeconfig and no service account");
    return std::make_optional(
        ask(*shared_.api_, Call{.timeout = deadline_ - Clock::now(), .attempts = 1}));
  } catch (const std::runtime_error& error) {
    shared_.metrics_.lookup_failed(lookup);
    const std::lock_guard lock(shared_.mutex_);
    if (Clock::now() - shared_.last_logged_ > 1s) {
      shared_.last_logged_ = Clock::now();
      log_warning("lookup failed", {{"lookup", lookup}, {"error", error.what()}});
    }
    return std::optional<std::invoke_result_t<Ask, Api&, Call>>();
  }
}

std::shared_ptr<const Namespace> RequestLookups::namespace_named(const std::string& name) {
  // Most creations ask, so having no cluster is not logged here. The result warns if it matters.
  if (shared_.api_ == nullptr) return nullptr;
  std::unique_lock lock(shared_.mutex_);
  // While the watch is broken, a GET for each pod is worth its delay only if labels choose the
  // rule.
  if (shared_.watching_ == true || !policy_.selects_by_namespace_labels()) {
    if (auto known = shared_.namespaces_.find(name)) return known;
  }
  lock.unlock();
  const auto read = [&](Api& api, const Call& terms) {
    return std::make_shared<const Namespace>(
        read_namespace(api.get(terms.at(core_path("namespaces", "", name)))));
  };
  return ask_server("namespace", read).value_or(nullptr);
}

std::optional<Node> RequestLookups::node(const std::string& name) {
  return ask_server("node", [&](Api& api, const Call& terms) {
    const NodeRef stored = get_node(api, name, terms);
    return stored ? *stored : Node{name};
  });
}

OutageRef RequestLookups::outage(const Node& node) {
  if (!has_guard()) return nullptr;
  const auto read = [&](Api& api, const Call& terms) { return find_outage(api, node, terms); };
  return ask_server("outage", read).value_or(nullptr);
}

std::optional<bool> RequestLookups::may_pass_bounds(const std::string& ns) {
  const std::string question = access_question(requester_, ns);
  auto& answers = shared_.access_;
  std::unique_lock lock(shared_.mutex_);
  if (Clock::now() - shared_.access_since_ > kAccessMemory || answers.size() > kMostAccessAnswers) {
    answers.clear();
    shared_.access_since_ = Clock::now();
  }
  if (answers.contains(question)) return answers[question];
  lock.unlock();
  const auto allowed = ask_server("access", [&](Api& api, const Call& terms) {
    const char* path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
    return api.get(terms.write("POST", path, question))["status"]["allowed"].flag();
  });
  lock.lock();
  if (allowed && question.size() < kLongestAccessQuestion) answers[question] = *allowed;
  return allowed;
}

}  // namespace reprieve
