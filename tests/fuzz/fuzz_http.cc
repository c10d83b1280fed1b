// From the bytes that a client sends to the requests that handlers see.
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <vector>

#include "server/http/protocol.h"
#include "tests/fuzz/fuzzing.h"

namespace reprieve {
namespace {

// Small, so that short inputs pass them.
constexpr HttpLimits kTightLimits{.body_bytes = 64,
                                  .escaped_body_bytes = 256,
                                  .header_bytes = 512,
                                  .header_lines = 8,
                                  .request_line_bytes = 64,
                                  .small_body_bytes = 16};

// What the server makes of the text if each read brings at most `piece` bytes: the bodies that its
// handlers get, and the reasons for its refusals.
std::vector<std::string> outcomes(const std::string& sent, size_t piece) {
  std::vector<std::string> seen;
  const auto note = [&](const HttpRequest& request) {
    promise(request.body.size() <= kTightLimits.escaped_body_bytes, "a body is within its limit");
    seen.push_back(std::string(request.timeout) + ' ' + std::string(request.body));
    return HttpResponse{};
  };
  const HttpService service{.get = {{"/healthz", note}},
                            .post = {{"/mutate", note}},
                            .refused = [&](std::string_view reason) { seen.emplace_back(reason); },
                            .limits = kTightLimits};
  std::array<int, 2> ends{};
  promise(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends.data()) == 0, "socketpair");
  Connection server(ends[0]);
  const Connection client(ends[1]);
  for (size_t start = 0; start < sent.size(); start += piece) {
    const std::string part = sent.substr(start, piece);
    promise(write(ends[1], part.data(), part.size()) > 0, "the socket holds the whole input");
  }
  shutdown(ends[1], SHUT_WR);
  const std::atomic<bool> draining = false;
  HttpProtocol protocol(service, draining);
  while (protocol.exchange(server)) {
  }
  return seen;
}

void check_http(const std::string& input) {
  const std::string sent = input.substr(0, 1024);
  promise(outcomes(sent, sent.size()) == outcomes(sent, sent.size() / 64 + 1),
          "how the bytes are split makes no difference");
}

}  // namespace
}  // namespace reprieve

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {  // NOLINT(*-naming)
  return reprieve::try_input(data, size, reprieve::check_http);
}
