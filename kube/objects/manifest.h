// Manifests as kubectl reads them: YAML or JSON, several documents, and lists.
#pragma once

#include <functional>

#include "base/json.h"
#include "base/text.h"
#include "base/yaml.h"
#include "policy/admission/admission.h"

namespace reprieve {

// One object. It lasts only for the call that is given it.
struct Manifest {
  std::string_view api_version;
  std::string_view kind;
  const Yaml& source;

  std::string_view group() const;
  Json parse(JsonParser& parser) const;
  // Throws InputError if a slip in `apiVersion` or `kind` hides a kind that Reprieve judges.
  void refuse_misspelt_kind() const;
};

// The line of a field, or of its nearest parent that is written.
int line_of(const Yaml& document, const Field& field);

// Calls `visit` with each object, and skips documents that are plainly none. The items of a list
// are read one at a time. `text` is what as_yaml gave. Throws InputError.
void read_manifests(std::string_view text, const std::function<void(const Manifest&)>& visit);

// What `check` cannot judge in a manifest, because another tool has yet to fill it in or build it.

// Whether the value at that field, or one within it, is such as ${POOL} or "{{ .pool }}".
bool has_placeholder(const Yaml& document, const Field& field);

// Whether a template's syntax is on the line where reading failed. A parser can notice such a line
// a little late, so the two before it count too.
bool is_template_at(std::string_view text, int line);

struct Sought {
  bool lists = true;
  bool strings = true;  // YAML inside a string, such as a kustomize patch or Helm's values.
};
// The first line that has tolerations, or a patch of them. 0 if there is none.
int line_of_tolerations(const Yaml& document, Sought sought);

// What would become of the pods that a manifest of any kind describes.
struct PodsPreview {
  std::string ns;
  std::string name;
  // Where they are described, in a kind that the webhook is not sent.
  Field place;
  Preview preview;
};

// Empty if it describes none. The findings include what the API server would refuse in the
// tolerations. `ns` is used if the object names none. Throws InputError.
std::vector<PodsPreview> preview_manifest(const Policy& policy, const Manifest& manifest,
                                          std::string_view ns, JsonParser& parser,
                                          ClusterLookups& cluster);

}  // namespace reprieve
