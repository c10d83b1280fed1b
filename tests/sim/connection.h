// One process's Api: HTTP requests in, the simulated API server's JSON out.
#pragma once

#include "base/json.h"
#include "kube/client/api.h"
#include "tests/sim/api_server.h"

namespace reprieve::sim {

// Unwinds a process that was killed. It is no std::exception, so the product never catches it.
struct Killed {};

// Something that happens at one of the next requests, whichever process sends it.
struct Ambush {
  enum class Kind : uint8_t { kKillBefore, kKillAfter, kServerError, kAnswerLost, kInterleave };
  Kind kind = Kind::kInterleave;
  size_t requests_before = 0;
  std::function<void()> interleaved;
};

class Connection : public Api {
 public:
  Connection(Scene& scene, ApiServer& server, std::optional<Ambush>& ambush, Sender identity)
      : sender(std::move(identity)), scene_(scene), server_(server), ambush_(ambush) {}

  Sender sender;
  // Each is set by a call, for its owner to clear: the answer took until the timeout, or an ambush
  // came.
  bool hung = false;
  bool ambushed = false;

  Answer send(const Call& call) override;
  Time now() const override { return scene_.now; }
  std::string lease_of(size_t node) const;

 private:
  struct NodeReading {
    Time at = 0;
    int version = 0;
  };

  [[noreturn]] static void refuse(int status, const std::string& message);
  Answer route(const Call& call);
  std::optional<Answer> route_installation(std::string_view path, const Call& call);
  Answer list_all(std::string_view resource);
  Answer route_pause(std::string_view path, const Call& call);
  Answer route_pod(const StoredPod& stored, std::string_view subresource, const Call& call);
  Answer patch_node(size_t index, const Call& call);
  Answer patch_status(StoredPod pod, Json status);
  Answer get_node(size_t index);
  Answer patch_pod(const StoredPod& stored, const Call& call);

  Scene& scene_;
  ApiServer& server_;
  std::optional<Ambush>& ambush_;
  std::array<NodeReading, kNodeCount> nodes_read_;
  int pauses_read_ = 0;
  int pod_read_ = 0;
};

}  // namespace reprieve::sim
