// Runs one job in a process of its own, so that sanitizers can watch either back end.
//
// Input: the job, then each of its nine arrays after its size. Output: counts of the CUDA kernel's
// stores, of their bytes and of the 32-byte sectors that each warp's stores touch; then `out`.
#include <map>
#include <set>

#include "cuda_on_cpu.h"
#ifndef REAL_THREADS
#include "cpu.h"
#endif

static void read_all(void* to, size_t bytes) {
  if (bytes && std::fread(to, bytes, 1, stdin) != 1) emulator::fail("the input is cut short");
}

int main(int, char** arguments) {
  bev::Job job;
  read_all(&job, sizeof job);
  char* arrays[9] = {};
  size_t sizes[9];
  for (int i = 0; i < 9; ++i) {
    read_all(&sizes[i], sizeof sizes[i]);
    const size_t skew = i ? 0 : size_t(job.out) % 16;  // `out` stays as misaligned as it was
    if (sizes[i] && posix_memalign(reinterpret_cast<void**>(&arrays[i]), 256, sizes[i] + skew))
      return 1;
    read_all(arrays[i] += skew, sizes[i]);
  }
  std::memcpy(&job, arrays, sizeof arrays);

  size_t counts[3] = {};
  if (!std::strcmp(arguments[1], "cuda")) {
    std::vector<int> writes(sizes[0]);
    std::vector<int> stores_by_thread;
    std::map<std::pair<unsigned, int>, std::set<size_t>> sectors;  // by warp and by store
#ifndef REAL_THREADS
    emulator::on_store = [&](const void* to, size_t bytes) {
      for (size_t i = 0; i < bytes; ++i) ++writes.at(static_cast<const char*>(to) + i - arrays[0]);
      sectors[{threadIdx.x / 32, stores_by_thread[threadIdx.x]++}].insert(size_t(to) / 32);
      ++counts[0], counts[1] += bytes;
    };
#endif
    for (unsigned block = 0; block < blocks_of(job); ++block) {
      stores_by_thread.assign(bev::THREADS, 0), sectors.clear();
      emulator::run_block(block, bev::THREADS, [&] { draw(job); });
      for (const auto& touched : sectors) counts[2] += touched.second.size();
    }
    for (int count : writes)
      if (emulator::on_store && !job.overlay && count != 1)
        emulator::fail("an element was not written exactly once");
    emulator::on_store = nullptr;
  }
#ifndef REAL_THREADS
  else
    bev::draw_on_cpu(job, 2, !std::strcmp(arguments[1], "cpu"));
#endif
  std::fwrite(counts, sizeof counts, 1, stdout);
  std::fwrite(arrays[0], sizes[0], 1, stdout);
}
