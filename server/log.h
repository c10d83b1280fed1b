// JSON lines on standard error. Logging never waits for the reader: a stalled log collector must
// not stall admission, so past a backlog of 4,096 lines the oldest are dropped and counted.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <utility>

namespace reprieve {

enum class LogLevel : uint8_t { kInfo, kWarning, kError };
using LogField = std::pair<std::string_view, std::string_view>;
using LogFields = std::initializer_list<LogField>;

// Any thread may call. Fields with empty values are left out.
void log_at(LogLevel level, std::string_view message, std::span<const LogField> fields);
inline void log_info(std::string_view message, LogFields fields = {}) {
  log_at(LogLevel::kInfo, message, fields);
}
inline void log_warning(std::string_view message, LogFields fields = {}) {
  log_at(LogLevel::kWarning, message, fields);
}
inline void log_error(std::string_view message, LogFields fields = {}) {
  log_at(LogLevel::kError, message, fields);
}

// Waits, for a second at most, until what was logged has been written.
void flush_log();

}  // namespace reprieve
