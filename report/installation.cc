// What a cluster shows of the Reprieve in it: its registration, its answers and its policy.

#include <fmt/format.h>

#include <functional>
#include <map>

#include "base/io.h"
#include "base/text.h"
#include "control/guard/gate.h"
#include "kube/client/list.h"
#include "kube/objects/objects.h"
#include "policy/rules/policy.h"
#include "report/command_view.h"

namespace reprieve {
namespace {

// Passes the restricted Pod Security level, and a quota that requires requests and limits.
constexpr std::string_view kProbePod = R"({"apiVersion":"v1","kind":"Pod",
"metadata":{"generateName":"reprieve-probe-","annotations":{"reprieve/probe":"true"}},
"spec":{"securityContext":{"runAsNonRoot":true,"seccompProfile":{"type":"RuntimeDefault"}},
"containers":[{"name":"probe","image":"reprieve-probe:0",
"resources":{"limits":{"cpu":"100m","memory":"64Mi"}},
"securityContext":{"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]}}}]}})";

bool is_refusal(const ApiError& error) {
  return error.status() == 400 || error.status() == 403 || error.status() == 422;
}

// Operators may patch pods but not create them. The webhook is called only for an update that
// touches one of its annotations.
Answer probe_by_update(Api& api, const std::string& ns, const ApiError& refusal) {
  const auto page = api.get({with_query(core_path("pods", ns), {{"limit", "1"}})});
  Json pod;
  page["items"].each([&](Json object) { pod = object["metadata"]; });
  if (!pod) throw refusal;
  const std::string patch = fmt::format(
      R"({{"metadata":{{"annotations":{{"{}":"true","{}":"{}"}}}}}})", kProbeAnnotation,
      kEvictAnnotation, pod["annotations"][kEvictAnnotation].text() == "true" ? "1" : "true");
  const std::string path =
      with_query(core_path("pods", ns, pod["name"].text()), {{"dryRun", "All"}});
  return api.send(Call().write("PATCH", path, patch, kMergePatch));
}

Policy read_config_map(Api& api, const std::string& namespace_and_name) {
  const ObjectName name = ObjectName::parse(namespace_and_name);
  const auto config_map = api.get({core_path("configmaps", name.ns, name.name)});
  try {
    const Json text = config_map["data"][kPolicyKey];
    if (!text) throw InputError("the ConfigMap has no such key");
    return parse_policy(text.text());
  } catch (const InputError& error) {
    throw BrokenPolicy(error.in(fmt::format("ConfigMap {}, {}", name.text(), kPolicyKey)));
  }
}

}  // namespace

Installation::Installation(Caller caller, const std::string& ns) : caller_(std::move(caller)) {
  bool found = false;
  const auto keep_hooks = [&](Json configuration) {
    found = true;
    const Json source = configuration["metadata"]["annotations"]["reprieve/policy-configmap"];
    if (source) config_maps_.insert(source.string());
    configuration["webhooks"].each(
        [&](Json webhook) { sent_.push_back(read_selector(webhook["namespaceSelector"])); });
  };
  const auto warn = [&](const UnreadableObject& object) { caller_.warn(object.text()); };
  if (unless_forbidden(
          [&] { list_registered(caller_.api, "mutatingwebhookconfigurations", keep_hooks, warn); }))
    registered_ = found;

  const auto keep = [&](Json object) { namespaces_.put(object); };
  const auto skip = [&](const UnreadableObject& object) {
    warn(object);
    unreadable_namespaces_.insert(object.name);
  };
  const std::string path = core_path("namespaces", "", ns);
  unless_forbidden([&] {
    if (!ns.empty()) return visit_if_found(caller_.api, path, keep, skip);
    list(caller_.api, {path}, keep, skip);
  });
}

const Selector& Installation::selector_for(const std::string& ns) const {
  static const Selector kEverything;
  // Nothing may be promised of a namespace whose labels cannot be read.
  static const Selector kNothing{
      {"kubernetes.io/metadata.name", Requirement::Operator::kDoesNotExist}};
  if (unreadable_namespaces_.contains(ns)) return kNothing;
  for (const Selector& selector : sent_) {
    if (is_sent_to_webhook(selector, ns, namespaces_.find(ns).get())) return selector;
  }
  return sent_.empty() ? kEverything : sent_.front();
}

bool Installation::is_sent(const std::string& ns) const {
  return is_sent_to_webhook(selector_for(ns), ns, namespaces_.find(ns).get());
}

std::vector<std::string> Installation::covered_but_not_sent(const Policy& policy) const {
  std::vector<std::string> names;
  for (const auto& [name, known] : namespaces_.entries()) {
    if (!is_sent(name) && singles_out(policy, name, known->labels)) names.push_back(name);
  }
  return names;
}

std::string Installation::covered_namespace() const {
  if (is_sent(caller_.ns)) return caller_.ns;
  if (is_sent("default")) return "default";
  for (const auto& [name, known] : namespaces_.entries()) {
    if (is_sent(name)) return name;
  }
  return caller_.ns;
}

Probe Installation::probe(const std::string& ns) const {
  Probe probe{ns.empty() ? covered_namespace() : ns};
  Answer answer;
  try {
    try {
      const std::string path = with_query(core_path("pods", probe.ns), {{"dryRun", "All"}});
      answer = caller_.api.send(Call().write("POST", path, std::string(kProbePod)));
      probe.injected = read_live_pod(JsonDocument(answer.body)).settings.tolerations;
    } catch (const ApiError& error) {
      if (!is_refusal(error)) throw;
      answer = probe_by_update(caller_.api, probe.ns, error);
    }
  } catch (const ApiError& error) {
    probe.error = error.what();
    probe.refused = is_refusal(error);
  }
  for (const std::string& warning : answer.warnings) {
    if (!warning.starts_with("[probe] ")) continue;
    std::map<std::string, std::string> fields;
    for (const std::string& word : split(warning, ' ')) {
      fields[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
    }
    if (fields.contains("hook")) probe.answers[fields["hook"]] = fields;
    if (fields.contains("controller"))
      probe.creations[fields["controller"]] = canonical_integer(fields["creations"]).value_or(0);
  }
  return probe;
}

Policy Installation::policy(const PolicyOptions& options, const std::function<Probe()>& ask) const {
  if (!options.file.empty())
    return reading(options.file, [&] { return parse_policy(read_file(options.file)); });
  if (!options.config_map.empty()) return read_config_map(caller_.api, options.config_map);
  if (config_maps_.size() > 1) {
    throw InputError(
        fmt::format("Reprieve is installed more than once, with the policies {} and {}. Choose one "
                    "with --policy-configmap",
                    *config_maps_.begin(), *config_maps_.rbegin()));
  }
  if (!config_maps_.empty()) return read_config_map(caller_.api, *config_maps_.begin());
  const Probe probe = ask();
  if (!probe.field("source").empty()) return read_config_map(caller_.api, probe.field("source"));
  if (probe.field("policy") == Policy().hash) return {};
  throw InputError(probe.answers.empty()
                       ? "no policy was found in the cluster. Give --policy or --policy-configmap"
                       : "the webhook reads its policy from a file. Give a copy with --policy");
}

}  // namespace reprieve
