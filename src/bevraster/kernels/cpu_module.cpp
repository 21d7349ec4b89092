// Python's view of the CPU back end. job.py checks every tensor before its address comes here.
#include <nanobind/nanobind.h>

#include <cstdint>
#include <stdexcept>

#include "cpu.h"

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace nb = nanobind;

NB_MODULE(_cpu, module) {
  module.def("draw", [](nb::bytes packed, int threads, bool avx2) {
    bev::Job job;
    if (packed.size() != sizeof job) throw std::invalid_argument("job.py and job.h disagree");
    std::memcpy(&job, packed.c_str(), sizeof job);
    nb::gil_scoped_release unlocked;
    bev::draw_on_cpu(job, threads, avx2);
  });

  module.def("has_avx2", bev::has_avx2);

  module.def("prefer_huge_pages", []([[maybe_unused]] std::uintptr_t address,
                                     [[maybe_unused]] size_t bytes) {
#if defined(MADV_HUGEPAGE)
    constexpr size_t huge = 2 << 20;
    const std::uintptr_t begin = (address + huge - 1) / huge * huge;
    const std::uintptr_t end = (address + bytes) / huge * huge;
    if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
  });
}
