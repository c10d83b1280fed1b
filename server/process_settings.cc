#include "server/process_settings.h"

#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>

namespace reprieve {

void apply_process_settings() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  // Left alone, glibc keeps large freed buffers in each of eight arenas for every core of the node.
  mallopt(M_MMAP_THRESHOLD, 256 << 10);  // NOLINT(concurrency-mt-unsafe)
  mallopt(M_ARENA_MAX, 4);               // NOLINT(concurrency-mt-unsafe)
  // And it would give the system back, after each review, the pages that the next one needs.
  mallopt(M_TRIM_THRESHOLD, 1 << 20);  // NOLINT(concurrency-mt-unsafe)
  // Where huge pages are always on, each connection's stack could take 2 MiB.
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

}  // namespace reprieve
