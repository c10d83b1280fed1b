// `reprieve check`'s report in the formats that put findings on a pull request's lines.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "cli/print/check_report.h"

namespace reprieve {
namespace {

enum class Severity { kError, kWarning, kNote };

struct Remark {
  Severity severity;
  std::string_view code;
  std::string file;
  int line;  // 0 for the whole file.
  std::string text;
};

std::vector<Remark> remarks_of(const CheckReport& report) {
  std::vector<Remark> remarks;
  const auto add = [&](const std::vector<PlacedFinding>& findings) {
    for (const auto& [file, line, finding] : findings) {
      remarks.push_back({finding.action == Action::kDeny ? Severity::kError : Severity::kWarning,
                         name_of(finding.code), file, line, finding.message()});
    }
  };
  for (const auto& [file, error] : report.unreadable) {
    remarks.push_back({Severity::kError, "unreadable", file, error.line(), error.what()});
  }
  add(report.policy_findings);
  for (const Checked& object : report.checked) add(object.findings);
  for (const auto& [code, file, line, text] : report.notices_in_brief()) {
    remarks.push_back({Severity::kNote, code, file, line, text});
  }
  // Both readers look a path up in the repository, and do not take "./" off.
  for (Remark& each : remarks) each.file = std::filesystem::path(each.file).lexically_normal();
  return remarks;
}

std::string percent_encoded(std::string_view text, bool (*is_plain)(unsigned char)) {
  std::string out;
  for (const unsigned char c : text) {
    out += is_plain(c) ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return out;
}

std::string uri_of(const std::string& file) {
  return (file.starts_with('/') ? "file://" : "") + percent_encoded(file, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '/' || c == '.' || c == '-' || c == '_';
         });
}

// SARIF takes "[text](target)" for a link, and "{0}" for a placeholder.
std::string sarif_text(std::string_view text) {
  std::string out;
  for (const char c : printable(text)) {
    if (c == '(' && out.ends_with(']')) out += ' ';
    out.append(c == '{' || c == '}' ? 2 : 1, c);
  }
  return out;
}

}  // namespace

void print_check_sarif(const CheckReport& report) {
  using Tree = nlohmann::ordered_json;
  constexpr std::array kLevels{"error", "warning", "note"};
  std::set<std::string_view> codes;
  Tree results = Tree::array();
  for (const Remark& remark : remarks_of(report)) {
    codes.insert(remark.code);
    Tree location;
    location["physicalLocation"]["artifactLocation"]["uri"] = uri_of(remark.file);
    location["physicalLocation"]["region"]["startLine"] = std::max(remark.line, 1);
    results.push_back({{"ruleId", remark.code},
                       {"level", kLevels.at(static_cast<size_t>(remark.severity))},
                       {"message", {{"text", sarif_text(remark.text)}}},
                       {"locations", Tree::array({location})}});
  }
  Tree rules = Tree::array();
  for (const std::string_view code : codes) rules.push_back({{"id", code}});
  Tree run;
  run["tool"]["driver"] = {{"name", "reprieve"}, {"version", REPRIEVE_VERSION}, {"rules", rules}};
  run["results"] = std::move(results);
  Tree root{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"}, {"version", "2.1.0"}};
  root["runs"].push_back(std::move(run));
  fmt::print("{}\n", root.dump(2, ' ', false, Tree::error_handler_t::replace));
}

void print_check_github(const CheckReport& report) {
  constexpr std::array kCommands{"error", "warning", "notice"};
  const auto in_property = [](unsigned char c) { return c != '%' && c != ':' && c != ','; };
  const auto in_message = [](unsigned char c) { return c != '%'; };
  for (const Remark& remark : remarks_of(report)) {
    fmt::print("::{} file={}{},title=reprieve {}::{}\n",
               kCommands.at(static_cast<size_t>(remark.severity)),
               percent_encoded(printable(remark.file), in_property),
               remark.line == 0 ? "" : fmt::format(",line={}", remark.line), remark.code,
               percent_encoded(printable(remark.text), in_message));
  }
  fmt::print("{}\n", report.summary());
}

}  // namespace reprieve
