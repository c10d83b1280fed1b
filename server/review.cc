#include "server/review.h"

#include "base/io.h"
#include "base/json_writing.h"
#include "control/guard/gate.h"
#include "kube/objects/objects.h"
#include "kube/objects/resources.h"

namespace reprieve {
namespace {

Json required(Json parent, std::string_view key) {
  const Json value = parent[key];
  if (!value) parent.fail(std::string(key) + " is missing");
  return value;
}

Requester read_requester(Json user) {
  Requester requester{user["username"].string(), user["uid"].string(), user["groups"].strings()};
  user["extra"].each_member([&](std::string_view key, Json values) {
    requester.extra[std::string(key)] = values.strings();
  });
  return requester;
}

Applied applied_by(std::string_view manager, Json pod) {
  Applied applied;
  pod["metadata"]["managedFields"].each([&](Json entry) {
    if (entry["manager"].text() != manager || entry["operation"].text() != "Apply") return;
    // The API server stores any JSON as a manager's fields.
    const auto within = [](Json parent, const char* key) {
      return parent.is_object() ? parent[key] : Json();
    };
    const Json owned = within(within(entry["fieldsV1"], "f:metadata"), "f:annotations");
    if (!owned.is_object()) return;
    applied = {owned["f:reprieve/evict"].is_object(), owned["f:reprieve/evict-after"].is_object()};
  });
  return applied;
}

Review::ConfigMap read_config_map(Json object, Json old) {
  const Json text = object["data"][kPolicyKey];
  const auto says = [&](std::string_view key) {
    return object["metadata"]["annotations"][key].text() == "true";
  };
  const Json old_text = old["data"][kPolicyKey];
  return {text ? std::optional(text.string()) : std::nullopt,
          !old || static_cast<bool>(text) != static_cast<bool>(old_text) ||
              text.text() != old_text.text(),
          {says("reprieve/reconcile"), says("reprieve/guard"), says("reprieve/fencing")}};
}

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

std::vector<std::string> messages(const Findings& findings, Action action) {
  return mapped(filtered(findings, [&](auto& each) { return each.action == action; }),
                &Finding::message);
}

// It allows the request unless there is a `denial`.
JsonValue new_response(const Review& review, const std::optional<std::string>& denial) {
  JsonValue response = json_object(6);
  put(response, "uid", review.uid);
  put(response, "allowed", !denial);
  if (denial)
    put(response, "status", {{"code", 403}, {"reason", "Forbidden"}, {"message", *denial}});
  return response;
}

JsonValue audit_response(const Review& review, const AdmissionResult& result) {
  JsonValue response = new_response(review, std::nullopt);
  if (!result.change && result.findings.empty()) return response;
  JsonValue& notes = put(response, "auditAnnotations", json_object(4));
  put(notes, "rule", result.rule);
  const auto note = [&](std::string_view key, const std::string& value) {
    if (!value.empty()) put(notes, key, printable(value));
  };
  if (result.change) note("would-patch", admission_patch(review.write->object.pod, *result.change));
  note("would-deny", joined(messages(result.findings, Action::kDeny), "; "));
  note("would-warn", joined(messages(result.findings, Action::kWarn), "; "));
  return response;
}

std::string review_text(JsonValue response) {
  JsonValue review = json_object(3);
  put(review, "apiVersion", "admission.k8s.io/v1");
  put(review, "kind", "AdmissionReview");
  put(review, "response", std::move(response));
  return dump_json(review);
}

}  // namespace

Review read_review(Json root) {
  if (root["apiVersion"].text() != "admission.k8s.io/v1" ||
      root["kind"].text() != "AdmissionReview") {
    throw InputError("expected apiVersion admission.k8s.io/v1 and kind AdmissionReview");
  }
  const Json request = required(root, "request");
  const Json kind = required(request, "kind");
  Review review{.uid = request["uid"].string(),
                .kind = required(kind, "kind").string(),
                .object = {request["namespace"].string(), request["name"].string()},
                .dry_run = request["dryRun"].flag()};
  if (review.uid.empty() || review.uid.size() > 256)
    request.fail("uid is missing, or over 256 bytes");
  const std::string_view operation = required(request, "operation").text();
  if (operation == "CREATE") review.operation = "CREATE";
  if (operation == "UPDATE") review.operation = "UPDATE";
  const std::string_view group = kind["group"].text();
  if (operation == "DELETE" && group.empty() && review.kind == "Pod" &&
      request["userInfo"]["username"].text() == kEvictionControllerUser) {
    review.operation = "DELETE";
    review.evicted = read_live_pod(required(request, "oldObject"));
    return review;
  }
  if (operation == "UPDATE" && group == "eviction.reprieve" && review.kind == "Pause") {
    const Json old = required(request, "oldObject");
    if (old["status"]["ended"] && old["spec"].dump() != required(request, "object")["spec"].dump())
      review.ended_pause = read_pause(old);
    return review;
  }
  const bool is_subject = is_subject_kind(group, review.kind);
  const bool is_other = group.empty() && (review.kind == "Node" || review.kind == "ConfigMap");
  if (review.operation == "other" || !request["subResource"].text().empty() ||
      !(is_subject || is_other)) {
    return review;
  }

  const Json object = required(request, "object");
  const Json old = operation == "UPDATE" ? required(request, "oldObject") : Json();
  if (review.kind == "ConfigMap") {
    review.config_map = read_config_map(object, old);
  } else if (review.kind == "Node") {
    review.node = read_node(object);
    if (old) review.old_node = read_node(old);
  } else {
    const Json user = request["userInfo"];
    AdmissionRequest& write = review.write.emplace(
        AdmissionRequest{.object = read_subject(review.kind, object, review.object.ns),
                         .user = user["username"].string()});
    review.object = {write.object.pod.ns, write.object.pod.name};
    if (old && write.object.is_template()) {
      write.old_workload = read_subject(review.kind, old, review.object.ns);
      write.old_stray_keys = write.old_workload->stray_keys;
    } else if (old) {
      write.stored = read_live_pod(old);
      write.stored->ns = review.object.ns;
      if (!write.object.stray_keys.empty()) {
        write.old_stray_keys = read_subject("Pod", old, "").stray_keys;
      }
      review.requester = read_requester(user);
    }
    if (old && !write.object.pod.settings.state.present()) {
      write.applied = applied_by(request["options"]["fieldManager"].text(), old);
    }
  }
  return review;
}

std::optional<Review> ReviewReader::read(const HttpRequest& request, Pool<JsonParser>::Loan& turn) {
  if (request.body.size() <= HttpLimits().small_body_bytes) {
    const auto parser = small_.take(request.deadline);
    if (!parser) return std::nullopt;
    // A heavy one is parsed again in its turn, so that it holds nothing while it waits.
    if (Review review = read_review(parser->parse_in_place(request.body)); !is_heavy(review))
      return review;
  }
  turn = heavy_.take(request.deadline);
  if (!turn) return std::nullopt;
  // Faulting in a new parser's pages takes longer than parsing, so one is kept for reviews up to
  // the largest object that etcd stores.
  constexpr size_t kLargestForKeptParser = size_t{1536} << 10U;
  Review review = request.body.size() <= kLargestForKeptParser
                      ? read_review(turn->parse_in_place(request.body))
                      : read_review(JsonParser().parse_in_place(request.body));
  if (!is_heavy(review)) turn.reset();
  return review;
}

std::string write_response(const Review& review, const AdmissionResult& result) {
  if (result.mode == Mode::kAudit) return review_text(audit_response(review, result));
  std::optional<std::string> denial;
  if (result.denies()) denial = joined(messages(result.findings, Action::kDeny), "; ");
  JsonValue response = new_response(review, denial);
  if (result.change) {
    put(response, "patchType", "JSONPatch");
    put(response, "patch", to_base64(admission_patch(review.write->object.pod, *result.change)));
  }
  if (const auto warnings = messages(result.findings, Action::kWarn); !warnings.empty())
    put(response, "warnings", warnings);
  return review_text(std::move(response));
}

std::string write_refusal(const Review& review, std::string_view message) {
  return review_text(new_response(review, printable(message)));
}

}  // namespace reprieve
