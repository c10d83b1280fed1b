// From the bytes of a review to the bytes of both hooks' answers.
#include "server/review.h"
#include "tests/fuzz/fuzzing.h"

namespace reprieve {
namespace {

// The namespace picks the mode.
constexpr std::string_view kPolicy = R"(
apiVersion: reprieve/v1
kind: Policy
defaults: {evictAfter: {not-ready: 1m, unreachable: 1h, example.com/a: 5m}, min: 30s, max: 24h}
rules:
  - {name: warn, match: {namespaces: [w]}, mode: warn}
  - {name: audit, match: {namespaces: [a]}, mode: audit}
  - {name: hold, match: {namespaces: [h]}, hold: true}
  - {name: edge, match: {nodeSelector: {matchLabels: {pool: edge}}}, max: never}
checks: {timer-running: rearm}
)";

class FailingNodes : public ClusterLookups {
 public:
  std::shared_ptr<const Namespace> namespace_named(const std::string& name) override {
    if (name.size() > 4) return nullptr;
    Namespace known;
    if (name.starts_with('h'))
      known.whitelist = {{.key = std::string(kUnreachable), .seconds = 300}};
    return std::make_shared<Namespace>(std::move(known));
  }
  Time now() override { return 1010; }
  std::optional<Node> node(const std::string& name) override {
    if (name.size() > 4) return std::nullopt;
    return Node{name, {}, {{.key = std::string(kUnreachable), .added = 1000}}};
  }
  std::optional<bool> may_pass_bounds(const std::string& ns) override { return ns == "s"; }
};

void check_answer(const Review& review, const AdmissionResult& verdict) {
  static JsonParser parser;
  const Json response = parser.parse(write_response(review, verdict))["response"];
  promise(response["uid"].text() == review.uid, "the answer has the review's uid");
  response["warnings"].each([](Json warning) {
    promise(warning.text() == printable(warning.text(), 256), "Kubernetes keeps a warning whole");
  });
}

void check_review(const std::string& body) {
  static const Policy kInForce = parse_policy(kPolicy);
  static JsonParser parser;
  Review review = read_review(parser.parse(body));
  try {
    if (review.node) check_answer(review, validate_node(kInForce, nullptr, *review.node));
    if (!review.write) return;
    FailingNodes cluster;
    const AdmissionResult mutation = mutate(kInForce, *review.write, cluster);
    promise(!mutation.denies(), "mutation never denies");
    check_answer(review, mutation);
    check_answer(review, validate(kInForce, *review.write, cluster));
  } catch (const InputError& error) {
    promise(false, error.what());  // A review that could be read has an answer, and that is JSON.
  }
}

}  // namespace
}  // namespace reprieve

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(*-naming)
  return reprieve::try_input(data, size, reprieve::check_review);
}
