#include "policy/finding.h"

#include <fmt/core.h>

#include "policy/text.h"

namespace reprieve {

Field toleration_field(size_t index) { return {"spec", "tolerations", std::to_string(index)}; }

Field annotation_field(std::string_view name) {
  return {"metadata", "annotations", std::string(name)};
}

std::string format_field(const Field& field) {
  std::string out;
  for (const std::string& step : field) {
    const bool index = step.find_first_not_of("0123456789") == std::string::npos;
    if (index || step.find_first_of("./") != std::string::npos) {
      out += '[' + step + ']';
    } else {
      out += (out.empty() ? "" : ".") + step;
    }
  }
  return printable(out, 512);
}

std::string Finding::message() const {
  const std::string place = field.empty() ? "" : format_field(field) + ": ";
  const std::string start = fmt::format("[{}] {}", name_of(code), place);
  const size_t limit = action == Action::kWarn ? 256 : 1024;
  const bool too_long = start.size() + text.size() > limit && !short_text.empty();
  return printable(start + (too_long ? short_text : text), limit);
}

}  // namespace reprieve
