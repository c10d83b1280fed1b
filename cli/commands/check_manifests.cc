#include <fmt/format.h>

#include <map>
#include <set>
#include <utility>

#include "cli/commands/check.h"
#include "kube/objects/manifest.h"
#include "kube/objects/objects.h"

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
    return value_in(namespaces_, name);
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
    const bool by_labels = policy_.selects_by_namespace_labels();
    for (const Input& input : inputs) {
      for (const InputFile& file : input.files) {
        if (by_labels || file.yaml.find("/tolerationsWhitelist") != std::string::npos) {
          read(file, &Checker::learn_namespace);  // The second pass reports the errors.
        }
      }
    }
    for (const Input& input : inputs) {
      const size_t before = seen();
      for (const InputFile& file : input.files) check_file(file);
      if (seen() > before || input.unreadable) continue;
      report_.notices.push_back(
          {Notice::kEmpty, input.name, 0, "there is no Kubernetes object in it"});
    }
  }

 private:
  using Visit = void (Checker::*)(const std::string&, const Manifest&);

  size_t seen() const {
    return report_.objects + report_.skipped + report_.unreadable.size() + unjudged_.size();
  }

  // One of each code for a file is enough.
  void note_unjudged(std::string_view code, const std::string& file, int line, const char* text) {
    if (unjudged_.emplace(code, file).second) report_.notices.push_back({code, file, line, text});
  }

  void note_placeholder(const std::string& file, int line) {
    note_unjudged(Notice::kPlaceholder, file, line,
                  "a placeholder was not judged. Check the manifest once that is filled in");
  }

  void note_hidden_tolerations(const std::string& file, const Yaml& document, bool lists_too) {
    if (const int line = line_of_tolerations(document, {.lists = lists_too})) {
      note_unjudged(Notice::kNotBuilt, file, line,
                    "tolerations in a patch, a string or a chart's values were not judged. Check "
                    "what kustomize or Helm builds from them");
    }
  }

  void check_file(const InputFile& file) {
    const size_t before = seen();
    std::vector<Unreadable> errors = read(file, &Checker::judge);
    for (Unreadable& each : errors) {
      const int line = each.error.line();
      if (file.was_named || (may_be_manifest(file.yaml) && !is_template_at(file.yaml, line))) {
        report_.unreadable.push_back(std::move(each));
      } else {
        note_unjudged(Notice::kTemplate, file.name, line,
                      "a template that was not rendered was skipped. Check what it renders to");
      }
    }
    if (seen() > before || !errors.empty()) return;
    read_yaml(file.yaml,
              [&](const Yaml& other) { note_hidden_tolerations(file.name, other, true); });
  }

  std::vector<Unreadable> read(const InputFile& file, Visit visit) {
    std::vector<Unreadable> errors;
    try {
      read_manifests(file.yaml, [&](const Manifest& manifest) {
        try {
          (this->*visit)(file.name, manifest);
        } catch (const FieldError& error) {
          const int line = line_of(manifest.source, error.field());
          if (visit == &Checker::judge && has_placeholder(manifest.source, error.field()))
            return note_placeholder(file.name, line);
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
    // A claim's tolerations are for devices.
    if (manifest.group() != "resource.k8s.io")
      note_hidden_tolerations(file, manifest.source, previews.empty());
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
      const int at = line_of(manifest.source, finding.field);
      const bool is_of_spelling =
          finding.code == Code::kInvalid || finding.code == Code::kBadAnnotation;
      if (is_of_spelling && has_placeholder(manifest.source, finding.field)) {
        note_placeholder(file, at);
      } else {
        findings.push_back({file, at, std::move(finding)});
      }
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
  std::set<std::pair<std::string_view, std::string>> unjudged_;  // Each code, and file.
  JsonParser parser_;
};

}  // namespace

void check_manifests(const Policy& policy, const std::string& ns, const std::vector<Input>& inputs,
                     CheckReport& report) {
  Checker(policy, ns, report).check(inputs);
}

}  // namespace reprieve
