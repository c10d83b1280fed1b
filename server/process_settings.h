// Settings of the whole process that the server's limits rely on.
#pragma once

namespace reprieve {

// Call before any other thread exists.
void apply_process_settings();

}  // namespace reprieve
