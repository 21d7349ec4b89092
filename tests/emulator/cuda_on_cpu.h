// Runs the unmodified draw.cu on the CPU, one block at a time. This is a check, not a GPU run.
//
// A block's threads are fibers, or with REAL_THREADS, for ThreadSanitizer, real threads.
#pragma once

#include <pthread.h>
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <thread>
#include <vector>

#define __global__
#define __launch_bounds__(...)
#define __shared__ static __attribute__((section("block_shared")))
extern "C" char __start_block_shared[], __stop_block_shared[];

struct Index {
  unsigned x;
};
inline thread_local Index threadIdx, blockIdx;
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct alignas(8) uint2 {
  unsigned x, y;
};
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }
inline uint2 make_uint2(unsigned x, unsigned y) { return {x, y}; }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }

namespace emulator {

constexpr unsigned MOST_THREADS = 1024;
inline std::function<void(const void*, size_t)> on_store;

[[noreturn]] inline void fail(const char* why) {
  std::fprintf(stderr, "emulator: %s\n", why);
  std::abort();
}

#ifdef REAL_THREADS
struct Barrier {
  pthread_barrier_t barrier;
  void reset(unsigned count) { pthread_barrier_init(&barrier, nullptr, count); }
  void wait() { pthread_barrier_wait(&barrier); }
};

inline void run_threads(unsigned block, unsigned count, const std::function<void()>& body) {
  std::vector<std::thread> threads;
  for (unsigned i = 0; i < count; ++i)
    threads.emplace_back([&, i] { threadIdx.x = i, blockIdx.x = block, body(); });
  for (auto& thread : threads) thread.join();
}
#else
inline ucontext_t scheduler, fibers[MOST_THREADS];
inline bool waiting[MOST_THREADS], finished[MOST_THREADS];

struct Barrier {
  unsigned count;
  std::vector<unsigned> arrived;
  void reset(unsigned threads) { count = threads, arrived.clear(); }
  void wait() {
    const unsigned self = threadIdx.x;
    arrived.push_back(self);
    waiting[self] = true;
    if (arrived.size() == count) {
      for (unsigned thread : arrived) waiting[thread] = false;
      arrived.clear();
    }
    swapcontext(&fibers[self], &scheduler);
  }
};

inline void run_threads(unsigned block, unsigned count, const std::function<void()>& body) {
  constexpr size_t STACK = 32 << 10;
  static std::vector<char> stacks;
  static const std::function<void()>* current;
  stacks.resize(STACK * count), current = &body, blockIdx.x = block;
  for (unsigned i = 0; i < count; ++i) {
    getcontext(&fibers[i]);
    fibers[i].uc_stack = {&stacks[STACK * i], 0, STACK};
    fibers[i].uc_link = &scheduler;
    makecontext(&fibers[i], [] { (*current)(), finished[threadIdx.x] = true; }, 0);
    fibers[i].uc_stack = {};  // or AddressSanitizer clears the stack's shadow at every switch
    waiting[i] = finished[i] = false;
  }
  for (unsigned left = count; left;) {
    bool moved = false;
    for (unsigned turn = 0; turn < count; ++turn) {
      const unsigned i = threadIdx.x =
          block % 2 ? count - 1 - turn : turn;  // order must not matter
      if (waiting[i] || finished[i]) continue;
      swapcontext(&scheduler, &fibers[i]);
      moved = true, left -= finished[i];
    }
    if (!moved) fail("deadlock: some threads never reach a barrier");
  }
}
#endif

inline Barrier block_barrier, warp_barriers[MOST_THREADS / 32];
inline int offered[2][MOST_THREADS];
inline unsigned exchanges[MOST_THREADS];

// Every lane offers a value, and gets those of its whole warp.
inline const int* exchange(unsigned mask, int value) {
  if (mask != ~0u) fail("only whole warps are emulated");
  int* const values = offered[exchanges[threadIdx.x]++ % 2];
  values[threadIdx.x] = value;
  warp_barriers[threadIdx.x / 32].wait();
  return values + threadIdx.x / 32 * 32;
}

inline void run_block(unsigned block, unsigned threads, const std::function<void()>& body) {
  std::memset(__start_block_shared, block % 2 ? 0xA5 : 0x7F,
              __stop_block_shared - __start_block_shared);
  std::memset(exchanges, 0, sizeof exchanges);
  block_barrier.reset(threads);
  for (Barrier& barrier : warp_barriers) barrier.reset(32);
  run_threads(block, threads, body);
}

}  // namespace emulator

inline void __syncthreads() { emulator::block_barrier.wait(); }

inline unsigned __ballot_sync(unsigned mask, int predicate) {
  const int* values = emulator::exchange(mask, predicate);
  unsigned bits = 0;
  for (int lane = 0; lane < 32; ++lane) bits |= unsigned(values[lane] != 0) << lane;
  return bits;
}

inline int __shfl_up_sync(unsigned mask, int value, unsigned delta) {
  const unsigned lane = threadIdx.x % 32;
  return emulator::exchange(mask, value)[lane >= delta ? lane - delta : lane];
}

template <class T> void __stcs(T* to, T value) {
  if (size_t(to) % sizeof(T)) emulator::fail("misaligned store");
  if (emulator::on_store) emulator::on_store(to, sizeof(T));
  std::memcpy(to, &value, sizeof(T));
}

#include "draw.cu"

inline unsigned blocks_of(const bev::Job& job) {
  const auto tiles = [](int size, int tile) { return unsigned(size + tile - 1) / tile; };
  return job.batch * tiles(job.width, bev::TILE_WIDTH) * tiles(job.height, bev::TILE_HEIGHT) *
         tiles(job.channels, bev::TILE_CHANNELS);
}
