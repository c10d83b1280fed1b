#include "cli/print/check_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>

#include "cli/print/json_output.h"
#include "cli/print/output.h"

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

void print_findings(const std::vector<PlacedFinding>& findings) {
  for (const auto& [file, line, finding] : findings) {
    fmt::print("{}:{}: {}: {}\n", printable(file), line,
               paint(finding.action == Action::kDeny ? Colour::kRed : Colour::kYellow,
                     action_name(finding)),
               finding.message());
  }
}

JsonValue finding_json(const PlacedFinding& placed) {
  const auto& [file, line, finding] = placed;
  return {{"code", name_of(finding.code)},
          {"action", action_name(finding)},
          {"file", file},
          {"line", line},
          {"field", format_field(finding.field)},
          {"message", finding.message()}};
}

void print_indented(const JsonValue& root) {
  fmt::print("{}\n", root.dump(2, ' ', false, JsonValue::error_handler_t::replace));
}

JsonValue checked_json(const Checked& object) {
  const Preview& preview = object.preview;
  JsonValue times = JsonValue::object();
  for (const auto& [key, time] : preview.evict_after) times[key] = json_seconds(time);
  return {{"file", object.file},        {"line", object.line},
          {"kind", object.kind},        {"namespace", object.ns},
          {"name", object.name},        {"place", format_field(object.place)},
          {"rule", preview.rule},       {"mode", name_of(preview.mode)},
          {"held", preview.held},       {"leftAlone", preview.left_alone},
          {"evictAfterSeconds", times}, {"findings", mapped(object.findings, finding_json)}};
}

// A finding, a notice or an unreadable file. Its line is 0 for the whole file.
struct Remark : Notice {
  std::string_view level;  // As SARIF names it.
};

std::vector<Remark> remarks_of(const CheckReport& report) {
  std::vector<Remark> remarks;
  const auto add = [&](const std::vector<PlacedFinding>& findings) {
    for (const auto& [file, line, finding] : findings) {
      remarks.push_back({{name_of(finding.code), file, line, finding.message()},
                         finding.action == Action::kDeny ? "error" : "warning"});
    }
  };
  for (const auto& [file, error] : report.unreadable) {
    remarks.push_back({{"unreadable", file, error.line(), error.what()}, "error"});
  }
  add(report.policy_findings);
  for (const Checked& object : report.checked) add(object.findings);
  for (const Notice& notice : report.notices_in_brief()) remarks.push_back({notice, "note"});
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

size_t CheckReport::finding_count() const {
  size_t count = policy_findings.size();
  for (const Checked& object : checked) count += object.findings.size();
  return count;
}

std::vector<Notice> CheckReport::notices_in_brief() const {
  std::vector<Notice> brief;
  for (const Notice& notice : notices) {
    if (contains(brief, notice.code, &Notice::code)) continue;
    brief.push_back(notice);
    if (const auto more = std::ranges::count(notices, notice.code, &Notice::code) - 1; more > 0)
      brief.back().text += fmt::format("  # and {} more like it; -o json lists them", more);
  }
  return brief;
}

std::string CheckReport::summary() const {
  return fmt::format("{} checked, {}{}", counted(objects, "object"),
                     counted(finding_count(), "finding"),
                     skipped == 0 ? "" : fmt::format(", {} skipped", counted(skipped, "object")));
}

void print_check_text(const CheckReport& report) {
  print_findings(report.policy_findings);
  for (const Checked& object : report.checked) {
    const std::string place = object.place.empty() ? "" : " at " + format_field(object.place);
    say("{}:{}: {} {}{}{}{}{}", object.file, object.line, object.kind, object.ns,
        object.ns.empty() ? "" : "/", object.name, place, outline(object.preview));
    print_findings(object.findings);
  }
}

void print_check_json(const CheckReport& report) {
  const auto notice_json = [](const Notice& each) -> JsonValue {
    return {{"code", each.code}, {"file", each.file}, {"line", each.line}, {"message", each.text}};
  };
  const auto error_json = [](const Unreadable& each) -> JsonValue {
    return {{"file", each.file}, {"line", each.error.line()}, {"message", each.error.what()}};
  };
  print_indented({{"policy", report.policy_hash},
                  {"policyFindings", mapped(report.policy_findings, finding_json)},
                  {"objects", mapped(report.checked, checked_json)},
                  {"skipped", report.skipped},
                  {"notices", mapped(report.notices, notice_json)},
                  {"errors", mapped(report.unreadable, error_json)}});
}

void print_check_sarif(const CheckReport& report) {
  std::set<std::string_view> codes;
  JsonValue results = JsonValue::array();
  for (const Remark& remark : remarks_of(report)) {
    codes.insert(remark.code);
    JsonValue location;
    location["physicalLocation"]["artifactLocation"]["uri"] = uri_of(remark.file);
    location["physicalLocation"]["region"]["startLine"] = std::max(remark.line, 1);
    results.push_back({{"ruleId", remark.code},
                       {"level", remark.level},
                       {"message", {{"text", sarif_text(remark.text)}}},
                       {"locations", JsonValue::array({location})}});
  }
  const auto rules = mapped(codes, [](std::string_view code) { return JsonValue{{"id", code}}; });
  JsonValue root{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                 {"version", "2.1.0"}};
  root["runs"][0]["tool"]["driver"] = {
      {"name", "reprieve"}, {"version", REPRIEVE_VERSION}, {"rules", rules}};
  root["runs"][0]["results"] = std::move(results);
  print_indented(root);
}

void print_check_github(const CheckReport& report) {
  const auto in_property = [](unsigned char c) { return c != '%' && c != ':' && c != ','; };
  const auto in_message = [](unsigned char c) { return c != '%'; };
  for (const Remark& remark : remarks_of(report)) {
    fmt::print("::{} file={}{},title=reprieve {}::{}\n",
               remark.level == "note" ? "notice" : remark.level,
               percent_encoded(printable(remark.file), in_property),
               remark.line == 0 ? "" : fmt::format(",line={}", remark.line), remark.code,
               percent_encoded(printable(remark.text), in_message));
  }
  fmt::print("{}\n", report.summary());
}

}  // namespace reprieve
