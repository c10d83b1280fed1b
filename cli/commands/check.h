// The parts of `reprieve check`: finding its files, and judging their manifests.
#pragma once

#include "cli/commands/commands.h"
#include "cli/print/check_report.h"

namespace reprieve {

struct InputFile {
  std::string name;
  std::string yaml;
  bool was_named = true;  // As an argument, and not found in a folder.
};

// One argument: a file, a folder, or standard input.
struct Input {
  std::string name;
  std::vector<InputFile> files;
  bool unreadable = false;  // Some of it.
};

// A repository has other YAML and JSON, which need not even parse.
bool may_be_manifest(std::string_view text);

// `ns` is for the objects that name none.
void check_manifests(const Policy& policy, const std::string& ns, const std::vector<Input>& inputs,
                     CheckReport& report);

}  // namespace reprieve
