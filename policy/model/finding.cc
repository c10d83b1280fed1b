#include "policy/model/finding.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "base/text.h"

namespace reprieve {

Field toleration_field(size_t index) { return {"spec", "tolerations", std::to_string(index)}; }

Field annotation_field(std::string_view name) {
  return {"metadata", "annotations", std::string(name)};
}

std::string Finding::message() const {
  const std::string place = field.empty() ? "" : format_field(field) + ": ";
  const std::string start = fmt::format("[{}] {}", name_of(code), place);
  const size_t limit = action == Action::kWarn ? 256 : 1024;
  const bool too_long = start.size() + text.size() > limit && !short_text.empty();
  return printable(start + (too_long ? short_text : text), limit);
}

void append(Findings& all, Findings more) { std::ranges::move(more, std::back_inserter(all)); }

void drop_known(Findings& findings, const Findings& before) {
  std::multiset<std::pair<Code, std::string_view>> known;
  for (const Finding& finding : before) known.emplace(finding.code, finding.subject);
  std::erase_if(findings, [&](const Finding& finding) {
    const auto found = known.find({finding.code, finding.subject});
    if (found == known.end()) return false;
    known.erase(found);
    return true;
  });
}

void cap_findings(Findings& findings) {
  constexpr size_t kMostFindings = 10;
  std::stable_partition(findings.begin(), findings.end(),
                        [](auto& each) { return each.action == Action::kDeny; });
  if (findings.size() <= kMostFindings) return;
  Finding& rest = findings[kMostFindings];
  rest = {
      rest.code, {}, fmt::format("and {} more", findings.size() - kMostFindings), {}, rest.action};
  findings.erase(findings.begin() + kMostFindings + 1, findings.end());
}

}  // namespace reprieve
