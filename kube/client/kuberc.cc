#include <unistd.h>

#include <filesystem>

#include "base/fields.h"
#include "base/io.h"
#include "base/yaml.h"
#include "kube/client/kubeconfig.h"

namespace reprieve {
namespace {

using namespace yaml_fields;

// Where a shell would find it, or else the command itself. Links are not followed, as in kubectl.
std::string located(const std::string& command) {
  if (command.find('/') != std::string::npos) {
    return std::filesystem::path(command).lexically_normal();
  }
  for (const std::string& folder : split(environment_variable("PATH"), ':')) {
    const auto file = (std::filesystem::path(folder) / command).lexically_normal();
    std::error_code unknown;
    if (file.is_absolute() && is_regular_file(file, unknown) && access(file.c_str(), X_OK) == 0) {
      return file;
    }
  }
  return command;
}

std::string judge_plugin(const Entry& preference, const std::string& command) {
  enum class Rule { kAllowAll, kDenyAll, kAllowlist };
  const Entry policy = field(preference, "credentialPluginPolicy");
  const Entry* allowlist = given(preference, "credentialPluginAllowlist");
  const Rule rule = text_at(preference, policy.key).empty()
                        ? Rule::kAllowAll
                        : choice_of<Rule>(policy, Names{"AllowAll", "DenyAll", "Allowlist"});
  if ((rule == Rule::kAllowlist) != (allowlist != nullptr)) {
    reject(policy, "Allowlist and credentialPluginAllowlist need each other");
  }
  if (rule == Rule::kDenyAll) reject(policy, "DenyAll forbids the plugin " + printable(command));
  if (allowlist == nullptr) return command;
  std::string program = located(command);
  bool listed = false;
  for (const Entry& item : items_of(*allowlist)) {
    // kubectl 1.35 calls it `name`.
    const std::string allowed = text_at(item, given(item, "command") ? "command" : "name");
    if (allowed.empty()) reject(item, "each needs a command");
    listed = listed || located(allowed) == program;
  }
  if (!listed) reject(*allowlist, "does not have the plugin " + printable(program));
  return program;
}

}  // namespace

std::string permitted_plugin(const std::string& command, const std::string& kuberc) {
  std::string file = kuberc.empty() ? environment_variable("KUBERC") : kuberc;
  if (kuberc.empty() && (file == "off" || environment_variable("KUBECTL_KUBERC") == "false")) {
    return command;
  }
  if (file.empty()) {
    file = environment_variable("HOME") + "/.kube/kuberc";
    if (is_absent(file)) return command;
  }
  std::optional<std::string> program;
  read_documents(file, "the kuberc", [&](const Entry& root) {
    // A file may have a document for each version, of which the oldest has no such policy.
    const bool too_old = text_at(root, "apiVersion") == "kubectl.config.k8s.io/v1alpha1";
    if (!program && !too_old) program = judge_plugin(root, command);
  });
  return program.value_or(command);
}

}  // namespace reprieve
