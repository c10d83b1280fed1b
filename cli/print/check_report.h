// What `reprieve check` found, and how it is printed.
#pragma once

#include "base/text.h"
#include "policy/admission/admission.h"

namespace reprieve {

struct PlacedFinding {
  std::string file;
  int line = 0;
  Finding finding;
};

// An object, or one place in a custom resource that describes pods.
struct Checked {
  std::string file;
  int line = 0;
  std::string kind;
  std::string ns;
  std::string name;
  Field place;
  Preview preview;  // Its findings have moved to `findings`.
  std::vector<PlacedFinding> findings;
};

// Something that was not checked. It is no fault of a manifest, so the exit status ignores it.
struct Notice {
  static constexpr std::string_view kChart = "helm-chart";
  static constexpr std::string_view kEmpty = "no-objects";
  static constexpr std::string_view kNamespace = "unknown-namespace";

  static constexpr std::string_view kTemplate = "template";
  static constexpr std::string_view kPlaceholder = "placeholder";
  static constexpr std::string_view kNotBuilt = "not-built";

  std::string_view code;
  std::string file;
  int line = 0;
  std::string text;
};

struct Unreadable {
  std::string file;
  InputError error;
};

struct CheckReport {
  std::string policy_hash;
  std::vector<PlacedFinding> policy_findings;
  std::vector<Checked> checked;
  size_t objects = 0;
  size_t skipped = 0;  // Objects that describe no pod.
  std::vector<Notice> notices;
  std::vector<Unreadable> unreadable;

  size_t finding_count() const;
  // The first of each code, with how many more are like it.
  std::vector<Notice> notices_in_brief() const;
  // "2 objects checked, 1 finding"
  std::string summary() const;
};

// A line for each object and each finding, as compilers write them.
void print_check_text(const CheckReport& report);
void print_check_json(const CheckReport& report);
// SARIF 2.1.0, for code scanning.
void print_check_sarif(const CheckReport& report);
// GitHub Actions' workflow commands, which annotate a pull request's lines.
void print_check_github(const CheckReport& report);

}  // namespace reprieve
