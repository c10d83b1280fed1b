#include "server/review_reader.h"

#include <malloc.h>

#include "kube/objects/objects.h"

namespace reprieve {
namespace {

constexpr size_t kSmallBodyBytes = HttpLimits().small_body_bytes;
// Faulting in a new parser's pages takes longer than parsing, so one is kept for reviews up to
// the largest object that etcd stores.
constexpr size_t kLargestForSpare = size_t{1536} << 10U;
// A review that needs no more than this is judged outside the budget. So one that then waits for
// the API server holds none of it.
constexpr size_t kLightBytes = size_t{128} << 10U;

// The factors here are those of the worst input. tests/pressure/test_memory_limit.py sends it.
constexpr size_t kPerByteOfState = 40;

// Tolerations past the limit are counted and not copied. Each pod's state is parsed as it is read.
size_t bytes_to_read(std::span<char> body) {
  constexpr size_t kTapeAndIndex = 14;
  constexpr size_t kLargestState = size_t{256} << 10U;
  const size_t most_tolerations = std::min(body.size() / 3, 2 * kMaxTolerations);
  return body.size() * kTapeAndIndex + most_tolerations * sizeof(Toleration) +
         std::min(body.size(), 2 * kLargestState) * kPerByteOfState;
}

// Settings are copied several times, and each toleration may have two findings.
size_t bytes_to_judge(const EvictionSettings& settings) {
  size_t bytes = settings.state.present() ? settings.state.text()->size() * kPerByteOfState : 0;
  for (const auto* text : {&settings.evict, &settings.evict_after}) {
    if (*text) bytes += (*text)->size() * 10;
  }
  for (const Toleration& entry : settings.tolerations) {
    bytes +=
        3000 + (entry.key.size() + entry.op.size() + entry.value.size() + entry.effect.size()) * 10;
  }
  return bytes;
}

size_t bytes_to_judge(const Review& review) {
  size_t bytes = 0;
  if (const auto& write = review.write) {
    bytes += bytes_to_judge(write->object.pod.settings);
    if (const Pod* old = write->old()) bytes += bytes_to_judge(old->settings);
  }
  for (const auto* node : {&review.node, &review.old_node}) {
    if (*node) bytes += (*node)->taints.size() * 2000;
  }
  if (review.config_map && review.config_map->policy)
    bytes += review.config_map->policy->size() * 100;
  return bytes;
}

}  // namespace

Review ReviewReader::parse(std::span<char> body) {
  auto& [most, parsers] = body.size() <= kSmallBodyBytes ? small_ : large_;
  std::unique_ptr<JsonParser> parser;  // One that is not kept is freed outside the lock.
  std::unique_lock lock(spares_mutex_);
  if (parsers.empty()) parsers.push_back(std::make_unique<JsonParser>());
  parser = std::move(parsers.back());
  parsers.pop_back();
  lock.unlock();
  if (body.size() > kLargestForSpare) {
    // This parse maps new pages, on top of the spare's and of those that glibc has kept from
    // earlier reviews. The budget counts neither.
    parser.reset();
    malloc_trim(0);
    return read_review(JsonParser().parse_in_place(body));
  }
  Review review = read_review(parser->parse_in_place(body));
  lock.lock();
  if (parsers.size() < most) parsers.push_back(std::move(parser));
  return review;
}

std::optional<Review> ReviewReader::read(const HttpRequest& request, MemoryBudget::Share& share) {
  const std::span<char> body = request.body;
  const bool small = body.size() <= kSmallBodyBytes;
  if (!small && !share.take(bytes_to_read(body), request.deadline)) return std::nullopt;
  std::optional<Review> review = parse(body);
  const size_t needed = bytes_to_judge(*review);
  if (needed <= kLightBytes) {
    share.shrink_to(0);
    return review;
  }
  if (!share.try_grow_to(needed)) {
    review.reset();  // Nothing large may wait outside the budget.
    share.shrink_to(0);
    if (!share.take(std::max(needed, bytes_to_read(body)), request.deadline)) return std::nullopt;
    review = parse(body);
  }
  share.shrink_to(needed);
  return review;
}

}  // namespace reprieve
