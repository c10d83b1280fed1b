#include "cli/commands/write_command.h"

namespace reprieve {

int run_set(const SetOptions& options) {
  const SetTerms terms{flag_duration("--evict-after", options.evict_after), options.from == "now",
                       options.no_wait, options.release, options.no_earlier};
  return run_write_command(options.write, {{WriteRequest::Kind::kSet, terms}, "Change", "changed"});
}

}  // namespace reprieve
