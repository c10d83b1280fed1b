// Annotations that would not do what they seem to say.
#include <fmt/format.h>

#include "base/text.h"
#include "policy/admission/checks.h"
#include "policy/model/near_miss.h"

namespace reprieve {

Findings find_bad_annotations(const Pod& pod) {
  const EvictionSettings& settings = pod.settings;
  Findings findings;
  const auto report = [&](std::string_view name, const std::string& value, std::string text) {
    findings.push_back(
        {Code::kBadAnnotation, annotation_field(name), std::move(text), std::string(name) + value});
  };
  if (!settings.wants_hold()) {
    report(kEvictAnnotation, *settings.evict,
           fmt::format(R"({} is not a Boolean, so it has no effect. Write "false" to hold the pod)",
                       excerpt(*settings.evict)));
  }
  const auto check_time = [&](std::string_view name, const std::optional<std::string>& value) {
    try {
      if (value) parse_duration(*value);
    } catch (const InputError& error) {
      report(name, *value, error.what());
    }
  };
  check_time(kEvictAfterAnnotation, settings.evict_after);
  check_time(kReplaceAfterAnnotation, pod.replace_after);
  if (!settings.state.error().empty()) {
    report(kStateAnnotation, *settings.state.text(),
           fmt::format("{}. Reprieve writes this annotation; leave it out or as it was",
                       settings.state.error()));
  }
  return findings;
}

Findings find_descheduler_conflict(const Pod& pod) {
  if (!pod.descheduler_evict) return {};
  const bool held = pod.settings.wants_hold() == true;
  if (!held && parse_bool(*pod.descheduler_evict) != false) return {};
  return {{Code::kDeschedulerAnnotation, annotation_field(kDeschedulerAnnotation),
           fmt::format("any value lets the descheduler evict this {}pod. Use "
                       "descheduler.alpha.kubernetes.io/prefer-no-eviction instead",
                       held ? "held " : "")}};
}

// Reprieve reads three annotations, of the pod. Misspelt or written elsewhere, they do nothing.
Findings find_misplaced(const AdmissionRequest& request) {
  Findings findings;
  const Pod& pod = request.object.pod;
  for (const Field& field : request.object.stray_keys) {
    if (contains(request.old_stray_keys, field)) continue;
    const std::string_view meant = annotation_meant_by(field.back());
    // A chart's common annotations go on the workload and on its template.
    if (meant == kEvictAnnotation && pod.settings.evict) continue;
    if (meant == kEvictAfterAnnotation && pod.settings.evict_after) continue;
    if (meant == kReplaceAfterAnnotation && pod.replace_after) continue;
    const Field home = path_with(request.object.template_path, {"metadata", "annotations"});
    const Field place(field.begin(), field.end() - 1);
    std::string text =
        fmt::format("Reprieve does not know this annotation. Did you mean {}?", meant);
    if (place != home) {
      text = fmt::format("{}, so this does nothing. Put {} in {}",
                         place.back() == "labels" ? "Reprieve reads annotations and not labels"
                                                  : "pods get only their template's annotations",
                         meant, format_field(home));
    }
    findings.push_back({Code::kMisplaced, field, std::move(text)});
  }
  return findings;
}

}  // namespace reprieve
