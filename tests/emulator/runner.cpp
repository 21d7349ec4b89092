// Runs one job in a process of its own, so that sanitizers can watch either back end.
//
// Input: the job, then each of its eight arrays after its size. Output: counts of the CUDA kernel's
// stores, of their bytes and of the 32-byte sectors that each warp's stores touch; then `out`.
#include <cstdio>
#include <cstdlib>
#include <set>
#include <vector>

static size_t counts[3];

#ifdef __CUDA_ARCH__
#include "cuda_on_cpu.h"

static const char* out;
static std::vector<int> writes, stores_by_lane;
static std::set<std::pair<int, size_t>> sectors;  // by store

static void run(const bev::Job& job, size_t bytes) {
  out = static_cast<char*>(job.out), writes.resize(bytes);
#ifndef __SANITIZE_THREAD__
  emulator::on_store = [](const void* to, size_t bytes) {
    for (size_t i = 0; i < bytes; ++i) ++writes.at(static_cast<const char*>(to) + i - out);
    sectors.insert({stores_by_lane[threadIdx.x]++, size_t(to) / 32});
    ++counts[0], counts[1] += bytes;
  };
#endif
  for (unsigned block = 0; block < emulator::blocks_of(job); ++block) {
    stores_by_lane.assign(bev::LANES, 0), sectors.clear();
    emulator::run_block(job, block);
    counts[2] += sectors.size();
  }
  for (int count : writes)
    if (emulator::on_store && (count > 1 || (!count && !job.overlay)))
      emulator::fail("an element was not written exactly once");
}
#else
#include "cpu/batch.h"

static void run(const bev::Job& job, size_t) { bev::draw_on_cpu(job, 2, true); }
#endif

static void read_all(void* to, size_t bytes) {
  if (bytes && std::fread(to, bytes, 1, stdin) != 1) std::abort();
}

int main() {
  bev::Job job;
  read_all(&job, sizeof job);
  char* arrays[8] = {};
  size_t sizes[8];
  for (int i = 0; i < 8; ++i) {
    read_all(&sizes[i], sizeof sizes[i]);
    const size_t skew = i ? 0 : size_t(job.out) % 16;  // `out` stays as misaligned as it was
    if (sizes[i] && posix_memalign(reinterpret_cast<void**>(&arrays[i]), 256, sizes[i] + skew))
      return 1;
    read_all(arrays[i] += skew, sizes[i]);
  }
  std::memcpy(&job, arrays, sizeof arrays);
  run(job, sizes[0]);
  std::fwrite(counts, sizeof counts, 1, stdout);
  std::fwrite(arrays[0], sizes[0], 1, stdout);
}
