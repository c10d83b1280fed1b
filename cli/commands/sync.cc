#include "cli/commands/write_command.h"

namespace reprieve {

int run_sync(const SyncOptions& options) {
  WriteRequest request{WriteRequest::Kind::kSync, {}, options.policy, options.allow_earlier};
  if (!options.removed.empty())
    request.removed = options.removed == "all" ? Removed::kAll : Removed::kGuard;
  return run_write_command(options.write, {request, "Change", "changed"});
}

}  // namespace reprieve
