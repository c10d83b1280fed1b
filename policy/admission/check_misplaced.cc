// Reprieve reads three annotations, of the pod. Misspelt or written elsewhere, they do nothing.
#include <fmt/format.h>

#include "policy/admission/checks.h"
#include "policy/model/near_miss.h"

namespace reprieve {

Findings find_misplaced(const AdmissionRequest& request) {
  Findings findings;
  const Pod& pod = request.object.pod;
  for (const Field& field : request.object.stray_keys) {
    if (contains(request.old_stray_keys, field)) continue;
    const std::string_view meant = annotation_meant_by(field.back());
    // A chart's common annotations go on the workload and on its template.
    const auto& given = meant == kEvictAnnotation        ? pod.settings.evict
                        : meant == kEvictAfterAnnotation ? pod.settings.evict_after
                                                         : pod.replace_after;
    if (given) continue;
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
