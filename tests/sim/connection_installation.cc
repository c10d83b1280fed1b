// What the chart has installed, as a process reads it: the hooks, the policy and the guard's
// resources.
#include "base/json.h"
#include "tests/sim/connection.h"

namespace reprieve::sim {
namespace {

std::string list_of(std::string_view item) {
  return fmt::format(R"({{"kind":"List","items":[{}]}})", item);
}

std::string label_selector_of(const std::string& path) {
  constexpr std::string_view kParameter = "labelSelector=";
  if (path.find(kParameter) == std::string::npos) return "";
  const size_t begin = path.find(kParameter) + kParameter.size();
  const std::string escaped = path.substr(begin, path.find('&', begin) - begin);
  std::string text;
  for (size_t i = 0; i < escaped.size(); i += escaped[i] == '%' ? 3 : 1)
    text += escaped[i] == '%' ? static_cast<char>(std::stoi(escaped.substr(i + 1, 2), nullptr, 16))
                              : escaped[i];
  return text;
}

}  // namespace

std::optional<Answer> Connection::route_installation(std::string_view path, const Call& call) {
  const std::string_view last = path.substr(path.rfind('/') + 1);
  if (last == "mutatingwebhookconfigurations") {
    return Answer{list_of(
        R"({"metadata":{"annotations":{"reprieve/policy-configmap":"reprieve/policy"}},"webhooks":[{}]})")};
  }
  if (last == "validatingwebhookconfigurations")
    return Answer{list_of(R"({"webhooks":[{"name":"evictions.validate.reprieve"}]})")};
  if (last == "node-controller") return Answer{"{}"};
  if (last == "policy") {
    if (auto& planned_under = sender.intent.policies; !planned_under.empty()) {
      const bool earlier = planned_under.front().earlier;
      planned_under = {server_.policy->spec};
      planned_under.front().earlier = earlier;
    }
    return Answer{fmt::format(R"({{"data":{{"policy.yaml":{}}}}})",
                              json_string(server_.policy->spec.text()))};
  }
  if (last == "pods" && call.method == "POST")
    return Answer{"{}", {"[probe] hook=mutate reconcile=true"}};
  if (last == "pauses.eviction.reprieve")
    return Answer{
        fmt::format(R"({{"metadata":{{"creationTimestamp":"{}"}}}})", format_time(kStart - 1))};

  constexpr std::string_view kGroup = "/apis/eviction.reprieve/v1";
  if (!path.starts_with(kGroup)) return std::nullopt;
  if (!scene_.setup.guard) refuse(404, "the guard is off");
  const std::string_view rest = path.substr(kGroup.size());
  if (constexpr std::string_view kPauses = "/pauses"; rest.starts_with(kPauses))
    return route_pause(rest.substr(kPauses.size()), call);
  if (rest.empty()) return Answer{"{}"};
  if (server_.outages.denied) refuse(403, "Outages are forbidden");
  if (call.method == "GET") return Answer{server_.outages.list(label_selector_of(call.path))};
  if (call.method == "DELETE") {
    server_.outages.erase(std::string(last));
  } else {
    server_.outages.apply(std::string(last), call.body);
  }
  return Answer{"{}"};
}

Answer Connection::route_pause(std::string_view path, const Call& call) {
  PauseStore& pauses = server_.pauses;
  if (call.method == "GET" && path.empty()) {
    if (pauses.unlistable) refuse(503, "Pauses cannot be listed");
    pauses_read_ = pauses.version();
    return {pauses.list(label_selector_of(call.path))};
  }
  const std::string name = path.empty() ? JsonParser().parse(call.body)["metadata"]["name"].string()
                                        : std::string(path.substr(1, path.find('/', 1) - 1));
  int status = pauses.all().contains(name) ? 200 : 404;
  if (call.method == "POST") status = pauses.create(call.body);
  if (call.method == "PATCH") status = pauses.merge(name, call.body);
  if (call.method == "DELETE") status = pauses.erase(name);
  if (status != 200) refuse(status, "Pause " + name);
  return {call.method == "DELETE" ? "{}" : pauses.all().at(name).json};
}

}  // namespace reprieve::sim
