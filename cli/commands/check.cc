// `reprieve check`: the webhook's answer to manifests, with no cluster.
#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <map>
#include <set>
#include <utility>

#include "cli/commands/check_inputs.h"
#include "cli/print/output.h"
#include "kube/objects/manifest_preview.h"
#include "kube/objects/objects.h"
#include "policy/rules/policy_warnings.h"

namespace reprieve {
namespace {

// Knows only the Namespace objects among the manifests.
class ManifestLookups : public ClusterLookups {
 public:
  void learn(const std::string& name, Namespace ns) {
    ns.labels.add("kubernetes.io/metadata.name", name);  // The API server adds it.
    namespaces_[name] = std::make_shared<const Namespace>(std::move(ns));
  }
  Time now() override { return 0; }
  std::shared_ptr<const Namespace> namespace_named(const std::string& name) override {
    const auto found = namespaces_.find(name);
    return found != namespaces_.end() ? found->second : nullptr;
  }
  std::optional<Node> node(const std::string& name) override { return Node{name}; }
  std::optional<bool> may_pass_bounds(const std::string& /*ns*/) override { return false; }

 private:
  std::map<std::string, std::shared_ptr<const Namespace>> namespaces_;
};

class Checker {
 public:
  Checker(const Policy& policy, std::string ns, CheckReport& report)
      : policy_(policy), ns_(std::move(ns)), report_(report) {}

  void check(const std::vector<Input>& inputs) {
    // A Namespace may come after what is in it, so that takes a pass of its own.
    const bool by_labels = std::ranges::any_of(
        policy_.rules(), [](const Rule& rule) { return !rule.match.namespace_selector.empty(); });
    for (const Input& input : inputs) {
      for (const InputFile& file : input.files) {
        if (by_labels || file.yaml.find("/tolerationsWhitelist") != std::string::npos) {
          read(file, &Checker::learn_namespace);  // The second pass reports the errors.
        }
      }
    }
    for (const Input& input : inputs) {
      const size_t before = seen();
      for (const InputFile& file : input.files) {
        std::ranges::move(read(file, &Checker::judge), std::back_inserter(report_.unreadable));
      }
      if (seen() > before || input.unreadable) continue;
      report_.notices.push_back(
          {Notice::kEmpty, input.name, 0, "there is no Kubernetes object in it"});
    }
  }

 private:
  using Visit = void (Checker::*)(const std::string&, const Manifest&);

  size_t seen() const { return report_.objects + report_.skipped + report_.unreadable.size(); }

  std::vector<Unreadable> read(const InputFile& file, Visit visit) {
    std::vector<Unreadable> errors;
    try {
      read_manifests(file.yaml, [&](const Manifest& manifest) {
        try {
          (this->*visit)(file.name, manifest);
        } catch (const FieldError& error) {
          const int line = line_of(manifest.source, error.field());
          errors.push_back({file.name, InputError(error.what(), line)});
        } catch (const InputError& error) {
          errors.push_back({file.name, InputError(error.what(), manifest.source.line)});
        }
      });
    } catch (const InputError& error) {
      errors.push_back({file.name, error});
    }
    return errors;
  }

  void learn_namespace(const std::string& /*file*/, const Manifest& manifest) {
    if (!manifest.group().empty() || manifest.kind != "Namespace") return;
    const Json object = manifest.parse(parser_);
    cluster_.learn(object["metadata"]["name"].string(), read_namespace(object));
  }

  void judge(const std::string& file, const Manifest& manifest) {
    manifest.refuse_misspelt_kind();
    learn_namespace(file, manifest);
    if (manifest.group().empty() && manifest.kind == "Node") {
      const Node node = read_node(manifest.parse(parser_));
      Findings findings = validate_node(policy_, nullptr, node).findings;
      ++report_.objects;
      if (findings.empty()) return;
      return add(file, manifest, {.name = node.name, .preview = {.findings = std::move(findings)}});
    }
    std::vector<PodsPreview> previews = preview_manifest(policy_, manifest, ns_, parser_, cluster_);
    ++(previews.empty() ? report_.skipped : report_.objects);
    for (PodsPreview& pods : previews) add(file, manifest, std::move(pods));
  }

  void add(const std::string& file, const Manifest& manifest, PodsPreview pods) {
    const int line = manifest.source.line;
    if (pods.preview.rule == "unknown" && missing_namespaces_.insert(pods.ns).second) {
      report_.notices.push_back(
          {Notice::kNamespace, file, line,
           fmt::format("the rule depends on the labels of Namespace {0}, which was not given, so "
                       "the loosest bounds were used. Add it to the input: kubectl get namespace "
                       "{0} -o yaml",
                       shell_word(pods.ns))});
    }
    std::vector<PlacedFinding> findings;
    for (Finding& finding : std::exchange(pods.preview.findings, {})) {
      if (finding.code == Code::kLookupFailed) continue;  // The notice says so.
      findings.push_back({file, line_of(manifest.source, finding.field), std::move(finding)});
    }
    report_.checked.push_back({file, line, std::string(manifest.kind), std::move(pods.ns),
                               std::move(pods.name), std::move(pods.place), std::move(pods.preview),
                               std::move(findings)});
  }

  const Policy& policy_;
  std::string ns_;
  CheckReport& report_;
  ManifestLookups cluster_;
  std::set<std::string> missing_namespaces_;
  JsonParser parser_;
};

// Nothing if it cannot be read.
std::optional<Policy> check_policy(const std::string& file, CheckReport& report) {
  if (file.empty()) return Policy();
  try {
    const std::string text = read_file(file);
    Policy policy = parse_policy(text);
    read_yaml(text, [&](const Yaml& document) {
      for (Finding& finding : find_policy_warnings(policy)) {
        report.policy_findings.push_back(
            {file, line_of(document, finding.field), std::move(finding)});
      }
    });
    return policy;
  } catch (const InputError& error) {
    report.unreadable.push_back({file, error});
    return std::nullopt;
  }
}

void print_report(const CheckOptions& options, const Policy* policy, const CheckReport& report) {
  if (options.output == "sarif") return print_check_sarif(report);
  if (options.output == "github") return print_check_github(report);
  if (policy == nullptr) return;
  if (options.output == "json") return print_check_json(report);
  print_check_text(report);
  if (!options.inputs.empty()) return fmt::print("{}\n", report.summary());
  fmt::print("{}: valid, {}, hash {}. No manifests were given; - reads standard input.\n",
             printable(options.policy_file), counted(policy->rules().size(), "rule"), policy->hash);
}

}  // namespace

int run_check(const CheckOptions& options) {
  if (options.policy_file.empty() && options.inputs.empty()) {
    throw InputError("nothing to check: give --policy, files, folders, or - for standard input");
  }
  CheckReport report;
  const std::optional<Policy> policy = check_policy(options.policy_file, report);
  if (policy) {
    report.policy_hash = policy->hash;
    Checker(*policy, options.ns, report).check(read_inputs(options, report));
  }
  print_report(options, policy ? &*policy : nullptr, report);
  for (const Notice& notice : report.notices) {
    warn(InputError(notice.text, notice.line).in(notice.file));
  }
  for (const auto& [file, error] : report.unreadable)
    std::cerr << "reprieve: " << error.in(file) << '\n';
  if (!report.unreadable.empty()) return kExitUsage;
  return report.finding_count() > 0 ? kExitFindings : kExitFine;
}

}  // namespace reprieve
