// Threads that last for one call. A pool would not survive a fork.
#pragma once

#include <atomic>
#include <system_error>
#include <thread>
#include <vector>

namespace bev {

// Calls `run` with 0 here, and with 1 and up in other threads. Any one of them must be able to do
// all the work, since the others may not start.
template <class Run> void in_threads(int threads, Run run) {
  std::vector<std::thread> helpers;
  helpers.reserve(threads > 0 ? threads : 0);
  try {
    for (int i = 1; i < threads; ++i) helpers.emplace_back(run, i);
  } catch (const std::system_error&) {
  }
  run(0);
  for (std::thread& helper : helpers) helper.join();
}

}  // namespace bev
