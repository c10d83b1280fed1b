#include "cli/commands/write_command.h"

namespace reprieve {

int run_undo(const UndoOptions& options) {
  const WriteRequest request{WriteRequest::Kind::kUndo, {}, options.policy, options.allow_earlier};
  return run_write_command(options.write, {request, "Undo changes to", "undone"});
}

}  // namespace reprieve
