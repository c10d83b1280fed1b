#include "server/log.h"

#include <spdlog/async.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/base_sink.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/io.h"
#include "base/json_writing.h"
#include "base/text.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

constexpr size_t kBacklogLines = 4096;
constexpr size_t kBatchBytes = size_t{16} << 10U;

// Standard error, with a line that counts those which the queue has dropped.
class CountingSink : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit CountingSink(spdlog::details::thread_pool& queue) : queue_(queue) {}

  size_t written_or_dropped() const { return written_ + dropped_; }

 protected:
  void sink_it_(const spdlog::details::log_msg& message) override {
    if (const size_t dropped = queue_.overrun_counter() - dropped_) {
      const std::string notice = fmt::format(R"("msg":"log lines dropped","count":{}}})", dropped);
      format_.format({"", spdlog::level::warn, notice}, batch_);
      dropped_ += dropped;
    }
    format_.format(message, batch_);
    ++batched_;
    const bool is_last = queue_.queue_size() == 0;
    if (!is_last && batch_.size() < kBatchBytes) return;
    static_cast<void>(std::fwrite(batch_.data(), 1, batch_.size(), stderr));
    batch_.clear();
    written_ += std::exchange(batched_, 0);
    // Waking this thread and writing cost more than the line itself, so let a few gather.
    if (is_last) std::this_thread::sleep_for(1ms);
  }
  void flush_() override {}

 private:
  spdlog::details::thread_pool& queue_;
  spdlog::pattern_formatter format_{R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v)",
                                    spdlog::pattern_time_type::utc};
  spdlog::memory_buf_t batch_;
  size_t batched_ = 0;
  std::atomic<size_t> written_ = 0;
  std::atomic<size_t> dropped_ = 0;
};

struct Log {
  std::shared_ptr<spdlog::details::thread_pool> queue =
      std::make_shared<spdlog::details::thread_pool>(kBacklogLines, 1);
  std::shared_ptr<CountingSink> sink = std::make_shared<CountingSink>(*queue);
  std::shared_ptr<spdlog::logger> logger = std::make_shared<spdlog::async_logger>(
      "", sink, queue, spdlog::async_overflow_policy::overrun_oldest);
  std::atomic<size_t> logged = 0;
};

// Never destroyed, since its thread may be stuck in a write when the process ends.
Log& the_log() {
  static Log& log = *new Log;
  return log;
}

}  // namespace

void log_at(LogLevel level, std::string_view message, std::span<const LogField> fields) {
  constexpr std::array kLevels{spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  JsonValue members = json_object(1 + fields.size());
  put(members, "msg", message);
  size_t bytes = 0;
  for (const auto& [name, value] : fields) {
    if (value.empty()) continue;
    // The queue is bounded in lines, not bytes, so after 2 KiB each further value is cut shorter.
    const size_t longest = bytes < 2048 ? 1024 : 64;
    put(members, name, value.size() > longest ? JsonValue(printable(value, longest)) : value);
    bytes += std::min(value.size(), longest);
  }
  // The sink opens the object, with the time and the level.
  const std::string text = dump_json(members);
  const std::string_view line = std::string_view(text).substr(1);
  ++the_log().logged;
  the_log().logger->log(kLevels.at(static_cast<size_t>(level)), spdlog::string_view_t(line));
}

void flush_log() {
  const size_t logged = the_log().logged;
  const auto give_up = Clock::now() + 1s;
  while (the_log().sink->written_or_dropped() < logged && Clock::now() < give_up)
    std::this_thread::sleep_for(1ms);
}

}  // namespace reprieve
