// One variant of the kernel, as a library that the fake driver loads in place of its cubin.
#include "cuda_on_cpu.h"

// False if the launch does not suit the kernel. If `only_last` is not 0, other blocks are passed
// over.
extern "C" __attribute__((visibility("default"))) bool launch(const bev::Job* job, unsigned blocks,
                                                              unsigned threads,
                                                              unsigned only_last) {
  if (!blocks || blocks != emulator::blocks_of(*job) || threads != bev::LANES ||
      job->element_bytes != BYTES || job->overlay != OVERLAY ||
      (!OVERLAY && job->channels_last != LAST))
    return false;
  for (unsigned block = only_last ? blocks - only_last : 0; block < blocks; ++block)
    emulator::run_block(*job, block);
  return true;
}
