// `reprieve check`: the webhook's answer to manifests, with no cluster.
#include "cli/commands/check.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <set>

#include "base/io.h"
#include "base/yaml.h"
#include "cli/print/output.h"
#include "kube/objects/manifest.h"
#include "policy/rules/policy.h"

namespace reprieve {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLargestManifest = size_t{256} << 20U;

// A glob may match any run of whole names in the path, and its `*` matches `/` too.
bool is_excluded(const fs::path& path, const std::vector<std::string>& globs) {
  const std::string text = path.lexically_normal();
  return std::ranges::any_of(globs, [&](const std::string& written) {
    std::string glob = fs::path(written).lexically_normal();
    if (glob.starts_with("**/")) glob.erase(0, 3);
    if (glob.ends_with('/')) glob.pop_back();
    for (size_t start = 0; start < text.size(); ++start) {
      if (start > 0 && text[start - 1] != '/') continue;
      if (fnmatch(glob.c_str(), &text[start], FNM_LEADING_DIR) == 0) return true;
    }
    return false;
  });
}

// Whether it holds a Helm chart's templates, in which case `report` gets a notice.
bool skip_if_chart(const fs::path& folder, const std::string& policy_file, CheckReport& report) {
  const fs::path chart = (folder / "..").lexically_normal();
  if (fs::canonical(folder).filename() != "templates" || !fs::exists(chart / "Chart.yaml")) {
    return false;
  }
  // Without the dot, Helm may take the path for a repository's chart.
  const std::string argument = (chart.string().starts_with('.') ? chart : "." / chart).string();
  const std::string flag = policy_file.empty() ? "" : "--policy " + shell_word(policy_file) + ' ';
  // In a plain pipe, a failure of Helm would pass for a chart with no findings.
  report.notices.push_back(
      {Notice::kChart, folder, 0,
       fmt::format("a Helm chart's templates were skipped. To check them: manifests=$(helm "
                   "template {}) && printf %s \"$manifests\" | reprieve check {}-",
                   shell_word(argument), flag)});
  return true;
}

// Adds the YAML and JSON files in `folder` and below it to `files`.
void search_folder(const fs::path& folder, const CheckOptions& options, CheckReport& report,
                   std::vector<std::string>& files) {
  try {
    if (skip_if_chart(folder, options.policy_file, report)) return;
    for (const auto& entry : std::set<fs::directory_entry>(fs::directory_iterator(folder), {})) {
      const fs::path& path = entry.path();
      if (path.filename().string().starts_with('.') || is_excluded(path, options.excluded))
        continue;
      std::error_code dangling;
      if (entry.is_directory(dangling)) {
        if (!entry.is_symlink()) search_folder(path, options, report, files);
      } else if (is_one_of(path.extension().string(), {".yaml", ".yml", ".json"})) {
        files.push_back(path);
      }
    }
  } catch (const fs::filesystem_error& error) {
    report.unreadable.push_back({folder, InputError("cannot be read: " + error.code().message())});
  }
}

// Nothing if it cannot be read.
std::optional<Policy> check_policy(const std::string& file, CheckReport& report) {
  if (file.empty()) return Policy();
  try {
    const std::string text = read_file(file);
    Policy policy = parse_policy(text);
    read_yaml(as_yaml(text), [&](const Yaml& document) {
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
  if (!options.inputs.empty()) return say("{}", report.summary());
  say("{}: valid, {}, hash {}. No manifests were given; - reads standard input.",
      options.policy_file, counted(policy->rules().size(), "rule"), policy->hash);
}

// What cannot be read, and the charts that were passed over, go into `report`.
std::vector<Input> read_inputs(const CheckOptions& options, CheckReport& report) {
  std::vector<Input> inputs;
  for (const std::string& argument : options.inputs) {
    const bool piped = argument == "-";
    if (!piped && is_excluded(argument, options.excluded)) continue;
    std::error_code left_to_the_read;
    const bool is_folder = !piped && fs::is_directory(argument, left_to_the_read);
    std::vector<std::string> found;
    if (is_folder) search_folder(argument, options, report, found);
    Input& input = inputs.emplace_back(Input{piped ? "<stdin>" : argument});
    for (const std::string& file : is_folder ? found : std::vector{argument}) {
      const std::string name = piped ? input.name : file;
      try {
        std::string text = read_file(file, kLargestManifest);
        if (!is_folder || may_be_manifest(text) || text.find("olerations") != std::string::npos) {
          input.files.push_back({name, as_yaml(std::move(text)), !is_folder});
        }
      } catch (const InputError& error) {
        report.unreadable.push_back({name, error});
        input.unreadable = true;
      }
    }
  }
  return inputs;
}

}  // namespace

bool may_be_manifest(std::string_view text) { return text.find("kind") != std::string_view::npos; }

int run_check(const CheckOptions& options) {
  if (options.policy_file.empty() && options.inputs.empty()) {
    throw InputError("nothing to check: give --policy, files, folders, or - for standard input");
  }
  CheckReport report;
  const std::optional<Policy> policy = check_policy(options.policy_file, report);
  if (policy) {
    report.policy_hash = policy->hash;
    check_manifests(*policy, options.ns, read_inputs(options, report), report);
  }
  print_report(options, policy ? &*policy : nullptr, report);
  for (const Notice& notice : report.notices_in_brief()) {
    warn(InputError(notice.text, notice.line).in(notice.file));
  }
  for (const auto& [file, error] : report.unreadable)
    std::cerr << "reprieve: " << error.in(file) << '\n';
  if (!report.unreadable.empty()) return kExitUsage;
  return report.finding_count() > 0 ? kExitFindings : kExitFine;
}

}  // namespace reprieve
