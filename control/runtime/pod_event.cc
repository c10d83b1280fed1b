#include "control/runtime/pod_event.h"

#include "base/json_writing.h"
#include "base/text.h"

namespace reprieve {

void write_event(Api& api, const PodEvent& event, const std::stop_token& stop) {
  constexpr size_t kLongestMessage = 1024;
  const std::string now = format_time(api.now());
  const bool is_node = event.pod.ns.empty();
  nlohmann::json object{{"involvedObject",
                         {{"apiVersion", "v1"},
                          {"kind", is_node ? "Node" : "Pod"},
                          {"namespace", event.pod.ns},
                          {"name", event.pod.name},
                          {"uid", event.uid}}},
                        {"type", event.type},
                        {"reason", event.reason},
                        {"message", printable(event.message, kLongestMessage)},
                        {"source", {{"component", "reprieve"}}},
                        {"count", 1},
                        {"firstTimestamp", now},
                        {"lastTimestamp", now}};
  if (event.occasion.empty()) {
    object["metadata"]["generateName"] = "reprieve-";
  } else {
    object["metadata"]["name"] = "reprieve-" + event.uid + '-' + event.occasion;
  }
  try {
    // The message may quote an answer that is not UTF-8.
    api.send({.path = core_path("events", is_node ? "default" : event.pod.ns),
              .method = "POST",
              .body = dump_json(object),
              .timeout = std::chrono::seconds(10),
              .stop = stop});
  } catch (const ApiError& error) {
    if (error.status() != 409) throw;
  }
}

}  // namespace reprieve
