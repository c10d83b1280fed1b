#include "cli/check_report.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/output.h"

namespace reprieve {
namespace {

std::string_view action_name(const Finding& finding) {
  return finding.action == Action::kDeny ? "deny" : "warn";
}

std::string outline(const Preview& preview) {
  if (preview.evict_after.empty()) return "";
  std::string text = ": rule " + preview.rule;
  if (preview.rule == "unknown")
    text += " (no Namespace object gives its labels, so the longest times)";
  if (preview.mode != Mode::kEnforce) text += fmt::format(" ({})", name_of(preview.mode));
  if (!preview.left_alone.empty()) text = fmt::format(": left alone, as {}", preview.left_alone);
  if (preview.held) text += ", held";
  for (const bool builtin : {true, false}) {
    for (const auto& [key, time] : preview.evict_after) {
      if (is_builtin(key) == builtin)
        text += fmt::format(", {} {}", short_taint_name(key), time.text());
    }
  }
  return text;
}

nlohmann::ordered_json checked_json(const Checked& object) {
  using Tree = nlohmann::ordered_json;
  const Preview& preview = object.preview;
  Tree times = Tree::object();
  for (const auto& [key, time] : preview.evict_after)
    times[key] = time.is_never() ? Tree() : Tree(time.seconds());
  Tree findings = Tree::array();
  for (size_t i = 0; i < preview.findings.size(); ++i) {
    const Finding& finding = preview.findings[i];
    findings.push_back({{"code", name_of(finding.code)},
                        {"action", action_name(finding)},
                        {"file", object.file},
                        {"line", object.finding_lines[i]},
                        {"field", format_field(finding.field)},
                        {"message", finding.message()}});
  }
  return {
      {"file", object.file},           {"line", object.line},  {"kind", object.kind},
      {"namespace", object.ns},        {"name", object.name},  {"rule", preview.rule},
      {"mode", name_of(preview.mode)}, {"held", preview.held}, {"leftAlone", preview.left_alone},
      {"evictAfterSeconds", times},    {"findings", findings}};
}

}  // namespace

void print_checked(const Checked& object) {
  fmt::print("{}\n", printable(fmt::format("{}:{}: {} {}{}{}{}", object.file, object.line,
                                           object.kind, object.ns, object.ns.empty() ? "" : "/",
                                           object.name, outline(object.preview))));
  for (size_t i = 0; i < object.finding_lines.size(); ++i) {
    const Finding& finding = object.preview.findings[i];
    fmt::print("{}:{}: {}: {}\n", printable(object.file), object.finding_lines[i],
               paint(finding.action == Action::kDeny ? Colour::kRed : Colour::kYellow,
                     action_name(finding)),
               finding.message());
  }
}

void print_check_json(const Policy& policy, std::span<const Checked> checked,
                      std::span<const Unreadable> unreadable) {
  using Tree = nlohmann::ordered_json;
  Tree root{{"policy", policy.hash}, {"objects", Tree::array()}, {"errors", Tree::array()}};
  for (const Checked& object : checked) root["objects"].push_back(checked_json(object));
  for (const auto& [file, error] : unreadable) {
    root["errors"].push_back({{"file", file}, {"line", error.line()}, {"message", error.what()}});
  }
  fmt::print("{}\n", root.dump(2, ' ', false, Tree::error_handler_t::replace));
}

}  // namespace reprieve
