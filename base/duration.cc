#include "base/duration.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <ctime>

#include "base/text.h"

namespace reprieve {
namespace {

struct Unit {
  std::string_view name;
  double seconds;
};
constexpr std::array<Unit, 9> kUnits{{{"d", 86400},
                                      {"h", 3600},
                                      {"m", 60},
                                      {"s", 1},
                                      {"ms", 1e-3},
                                      {"us", 1e-6},
                                      {"µs", 1e-6},
                                      {"μs", 1e-6},
                                      {"ns", 1e-9}}};

[[noreturn]] void refuse_duration(std::string_view text, std::string_view why) {
  throw InputError(fmt::format("{} {}", excerpt(text), why));
}

std::string_view take_until(std::string_view& text, size_t end) {
  const std::string_view head = text.substr(0, end);
  text.remove_prefix(head.size());
  return head;
}

}  // namespace

std::string EvictAfter::text() const {
  if (is_never()) return "never";
  if (seconds_ <= 0) return fmt::format("{}s", seconds_);
  std::string out;
  int64_t left = seconds_;
  for (const Unit& unit : std::span(kUnits).first(4)) {
    const auto size = static_cast<int64_t>(unit.seconds);
    // People say 24h and 36h, but 2d.
    if (left < size || (unit.name == "d" && left < 2 * size)) continue;
    out += fmt::format("{}{}", left / size, unit.name);
    left %= size;
  }
  return out;
}

EvictAfter parse_duration(std::string_view text) {
  constexpr std::string_view kNumeric = "0123456789.";
  constexpr std::string_view kHint = "is not a duration: use seconds (90), 1h30m, 2d or never";
  if (text == "never") return EvictAfter::never();
  if (text.starts_with('-')) refuse_duration(text, "is negative; for no eviction write never");
  std::string_view rest = text.substr(text.starts_with('+') ? 1 : 0);
  if (rest.empty()) refuse_duration(text, kHint);
  const bool bare = rest.find_first_not_of(kNumeric) == std::string_view::npos;
  long double total = 0;
  while (!rest.empty()) {
    const std::string_view digits = take_until(rest, rest.find_first_not_of(kNumeric));
    const std::string_view name = bare ? "s" : take_until(rest, rest.find_first_of(kNumeric));
    const Unit* unit = first_with(kUnits, name, &Unit::name);
    double number = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    if (unit == nullptr || error != std::errc() || end != digits.end()) {
      refuse_duration(text, kHint);
    }
    total += static_cast<long double>(number) * unit->seconds;
  }
  if (total > kMaxSeconds) {
    refuse_duration(text, "is above 9223372036 seconds, where Kubernetes overflows; write never");
  }
  if (std::fabs(total - std::round(total)) > total * 1e-15L) {
    refuse_duration(text, "is not a whole number of seconds");
  }
  return EvictAfter(std::llround(total));
}

std::optional<Time> parse_time(std::string_view text) {
  std::tm parts{};
  const std::string terminated(text);
  const char* rest = strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr || !text.ends_with('Z')) return std::nullopt;
  return timegm(&parts);
}

Time parse_typed_time(std::string_view text) {
  std::string whole(text);
  if (const size_t point = whole.find('.'); point != std::string::npos)
    whole.erase(point, whole.find_first_not_of("0123456789", point + 1) - point);
  // Only glibc's %z reads Z or a colon.
  if (whole.ends_with('Z')) whole.replace(whole.size() - 1, 1, "+0000");
  if (whole.size() == 25 && whole[22] == ':') whole.erase(22, 1);
  std::tm parts{};
  const char* rest = strptime(whole.c_str(), "%Y-%m-%dT%H:%M:%S%z", &parts);
  const Time offset = parts.tm_gmtoff;
  const Time local = timegm(&parts);
  // The C library takes February 30 for a day in March.
  if (rest == nullptr || *rest != 0 || !whole.starts_with(format_time(local).substr(0, 19))) {
    throw InputError(excerpt(text) +
                     " is not a time: write 2027-01-09T02:00:00Z, or 2027-01-09T03:00:00+01:00");
  }
  return local - offset;
}

std::string format_time(Time time) {
  std::tm parts{};
  gmtime_r(&time, &parts);
  // strftime would not pad a year before 1000, and the API server refuses such a time.
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", parts.tm_year + 1900, parts.tm_mon + 1,
                     parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec);
}

}  // namespace reprieve
