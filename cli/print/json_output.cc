#include "cli/print/json_output.h"

#include <fmt/format.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "cli/print/output.h"
#include "policy/change/authorship.h"
#include "policy/model/pod.h"

namespace reprieve {
namespace {

// ASCII, so that nothing in it can drive a terminal.
std::string dumped(const JsonValue& value) {
  return value.dump(-1, ' ', true, JsonValue::error_handler_t::replace);
}

}  // namespace

JsonValue json_time(std::optional<Time> time) {
  return time && *time != 0 && *time != INT64_MAX ? JsonValue(format_time(*time)) : JsonValue();
}

JsonValue text_or_null(std::string_view text) {
  return text.empty() ? JsonValue() : JsonValue(text);
}

JsonValue json_spare_terms(const SpareTerms& terms) {
  if (terms.refusal) return {{"code", terms.refusal->code}, {"message", terms.refusal->text}};
  return {{"replaceAfterSeconds", terms.after.seconds()}};
}

JsonValue json_pod(const Pod& pod, const JsonValue& more) {
  JsonValue out{{"namespace", pod.ns},
                {"name", pod.name},
                {"node", pod.node},
                {"workload", workload_of(pod)}};
  out.update(more);
  return out;
}

JsonValue json_settings(const EvictionSettings& settings, const Policy& policy) {
  JsonValue times = JsonValue::object();
  for (const auto& [key, time, source] : taint_times(settings, policy)) {
    times[key] = {{"seconds", json_seconds(time)}, {"source", name_of(source)}};
  }
  return {{"held", settings.state->any_hold()},
          {"heldBy", text_or_null(hold_source(settings))},
          {"times", std::move(times)}};
}

JsonOutput::JsonOutput(std::string_view output) {
  if (output != "json") return;
  std::fflush(stdout);
  file_ = fdopen(dup(STDOUT_FILENO), "w");
  if (file_ == nullptr || dup2(STDERR_FILENO, STDOUT_FILENO) < 0) fail_output(errno);
}

JsonOutput::~JsonOutput() {
  if (file_ == nullptr) return;
  std::fflush(stdout);
  dup2(fileno(file_), STDOUT_FILENO);
  std::fclose(file_);
}

void JsonOutput::begin_member(std::string_view name) {
  fmt::print(file_, "{}\"{}\":", std::exchange(begun_, true) ? ",\n" : "{", name);
}

void JsonOutput::members(const JsonValue& object) {
  if (file_ == nullptr) return;
  for (const auto& member : object.items()) {
    begin_member(member.key());
    fmt::print(file_, "{}", dumped(member.value()));
  }
}

void JsonOutput::list(std::string_view name, const std::function<void(const Add&)>& fill) {
  if (file_ == nullptr) return;
  begin_member(name);
  fmt::print(file_, "[");
  const char* separator = "\n";
  fill([&](const JsonValue& item) {
    fmt::print(file_, "{}{}", std::exchange(separator, ",\n"), dumped(item));
  });
  fmt::print(file_, "]");
}

void JsonOutput::end(const JsonValue& last) {
  if (file_ == nullptr) return;
  members(last);
  fmt::print(file_, "}}\n");
  begun_ = false;
  if (std::fflush(file_) != 0) fail_output(errno);
}

}  // namespace reprieve
