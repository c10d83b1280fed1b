#include "control/guard/pauses.h"

#include <nlohmann/json.hpp>

#include "kube/objects/pause_object.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

constexpr const char* kPausesPath = "/apis/eviction.reprieve/v1/pauses";

std::string pause_path(const Pause& pause) {
  return std::string(kPausesPath) + '/' + url_escape(pause.name);
}

void patch_unchanged_pause(Api& api, const Pause& pause, const nlohmann::json& status,
                           const std::stop_token& stop) {
  nlohmann::json patch;
  patch["metadata"]["resourceVersion"] = pause.resource_version;
  patch["status"] = status;
  api.send({.path = pause_path(pause) + "/status",
            .method = "PATCH",
            .body = patch.dump(),
            .content_type = kMergePatch,
            .timeout = 5s,
            .attempts = 1,
            .stop = stop});
}

}  // namespace

std::optional<Pauses> list_pauses(Api& api, Call terms) {
  terms.path = kPausesPath;
  const auto body = api.find(terms);
  if (!body) return std::nullopt;
  JsonParser parser;
  const Json list = parser.parse(*body);
  if (list["kind"].text() != "PauseList")
    throw InputError("the server's answer is not a list of Pauses: " + excerpt(*body));
  Pauses pauses;
  list["items"].each([&](Json object) { pauses.push_back(read_pause(object)); });
  return pauses;
}

Pause create_pause(Api& api, const Pause& pause, Call terms) {
  Call create = terms;
  create.path = kPausesPath;
  create.method = "POST";
  create.body = pause_object(pause);
  Answer answer;
  try {
    answer = api.send(create);
  } catch (const ApiError& error) {
    if (error.status() != 409) throw;
    terms.path = pause_path(pause);
    answer = api.send(terms);
  }
  return read_pause(JsonParser().parse(answer.body));
}

void resume_pause(Api& api, const Pause& pause, const std::string& user) {
  nlohmann::json patch;
  const Time now = api.now();
  patch["status"]["ended"] = format_time(std::min(now, pause.until.value_or(now)));
  if (!user.empty() && pause.in_force(now)) patch["status"]["endedBy"] = user;
  api.send({.path = pause_path(pause) + "/status",
            .method = "PATCH",
            .body = patch.dump(),
            .content_type = kMergePatch});
}

void write_pause_status(Api& api, const Pause& pause, const std::stop_token& stop) {
  nlohmann::json status{{"waiting", pause.counts.waiting},
                        {"spared", pause.counts.spared},
                        {"evictedAfterwards", pause.counts.evicted_afterwards}};
  if (pause.ended) status["ended"] = format_time(*pause.ended);
  patch_unchanged_pause(api, pause, status, stop);
}

void mark_healthy(Api& api, const Pause& pause, const std::stop_token& stop) {
  nlohmann::json status{{"ended", format_time(*pause.ended)},
                        {"healthy", format_time(*pause.healthy)}};
  if (pause.ended == pause.healthy) status["endedBy"] = "reprieve";
  patch_unchanged_pause(api, pause, status, stop);
}

void delete_pause(Api& api, const Pause& pause, const std::stop_token& stop) {
  nlohmann::json options;
  options["preconditions"] = {{"uid", pause.uid}, {"resourceVersion", pause.resource_version}};
  api.send({.path = pause_path(pause),
            .method = "DELETE",
            .body = options.dump(),
            .timeout = 5s,
            .attempts = 1,
            .stop = stop});
}

std::string own_user_name(Api& api) {
  try {
    const Answer answer =
        api.send({.path = "/apis/authentication.k8s.io/v1/selfsubjectreviews",
                  .method = "POST",
                  .body = R"({"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"})",
                  .timeout = 1s,
                  .attempts = 1});
    return JsonParser().parse(answer.body)["status"]["userInfo"]["username"].string();
  } catch (const ApiError&) {
    return "";  // It is only for the record, and must not stand in the way of a pause.
  }
}

}  // namespace reprieve
