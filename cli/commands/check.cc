// `reprieve check`: the webhook's answer to manifests, with no cluster.
#include <fmt/format.h>

#include <iostream>
#include <utility>

#include "base/json_as_yaml.h"
#include "cli/commands/check_manifests.h"
#include "cli/print/output.h"
#include "kube/objects/manifest.h"
#include "policy/rules/policy_warnings.h"

namespace reprieve {
namespace {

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
