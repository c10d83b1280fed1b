#include "cli/commands/write_command.h"

namespace reprieve {

int run_sync(const SyncOptions& options) {
  const WriteRequest request{WriteRequest::Kind::kSync, {}, options.policy, options.allow_earlier};
  return run_write_command(options.write, {request, "Change", "changed"});
}

}  // namespace reprieve
