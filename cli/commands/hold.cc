// `hold` and `release`.
#include "cli/commands/write_command.h"

namespace reprieve {

int run_hold(const WriteOptions& options) {
  return run_write_command(
      options,
      {{WriteRequest::Kind::kHold},
       "Hold",
       "held",
       "the writes are slow, as when each waits for a webhook that does not answer. With the guard "
       "on, kubectl reprieve pause stops every eviction with one write that needs no webhook, only "
       "the right to create pauses"});
}

int run_release(const WriteOptions& options) {
  return run_write_command(options, {{WriteRequest::Kind::kRelease}, "Release", "released"});
}

}  // namespace reprieve
