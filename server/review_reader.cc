#include "server/review_reader.h"

#include "kube/objects/objects.h"

namespace reprieve {
namespace {

// Judging copies settings many times over, and may find fault with each toleration or taint.
bool is_heavy(const Review& review) {
  constexpr size_t kMostEntries = 64;
  constexpr size_t kMostBytes = size_t{8} << 10U;
  size_t entries = 0;
  size_t bytes = 0;
  const auto add_text = [&](const std::optional<std::string>& text) {
    bytes += text ? text->size() : 0;
  };
  const auto add_settings = [&](const EvictionSettings& settings) {
    for (const auto* text : {&settings.evict, &settings.evict_after, &settings.state.text()})
      add_text(*text);
    entries += settings.tolerations.size();
    for (const Toleration& entry : settings.tolerations)
      bytes += entry.key.size() + entry.op.size() + entry.value.size() + entry.effect.size();
  };
  if (const auto& write = review.write) {
    add_settings(write->object.pod.settings);
    if (const Pod* old = write->old()) add_settings(old->settings);
  }
  for (const auto* node : {&review.node, &review.old_node})
    entries += *node ? (*node)->taints.size() : 0;
  if (review.config_map) add_text(review.config_map->policy);
  return entries > kMostEntries || bytes > kMostBytes;
}

}  // namespace

Review ReviewReader::parse_small(std::span<char> body) {
  std::unique_lock lock(spares_mutex_);
  if (spares_.empty()) spares_.push_back(std::make_unique<JsonParser>());
  std::unique_ptr<JsonParser> parser = std::move(spares_.back());
  spares_.pop_back();
  lock.unlock();
  Review review = read_review(parser->parse_in_place(body));
  lock.lock();
  spares_.push_back(std::move(parser));
  return review;
}

Review ReviewReader::parse_in_turn(std::span<char> body) {
  // Faulting in a new parser's pages takes longer than parsing, so one is kept for reviews up to
  // the largest object that etcd stores.
  constexpr size_t kLargestForKeptParser = size_t{1536} << 10U;
  return body.size() <= kLargestForKeptParser ? read_review(heavy_parser_.parse_in_place(body))
                                              : read_review(JsonParser().parse_in_place(body));
}

std::optional<Review> ReviewReader::read(const HttpRequest& request, Places::Place& turn) {
  if (request.body.size() <= HttpLimits().small_body_bytes) {
    const Places::Place parsing = small_.take(request.deadline);
    if (!parsing) return std::nullopt;
    // A heavy one is parsed again in its turn, so that it holds nothing while it waits.
    if (Review review = parse_small(request.body); !is_heavy(review)) return review;
  }
  turn = heavy_.take(request.deadline);
  if (!turn) return std::nullopt;
  Review review = parse_in_turn(request.body);
  if (!is_heavy(review)) turn.reset();
  return review;
}

}  // namespace reprieve
