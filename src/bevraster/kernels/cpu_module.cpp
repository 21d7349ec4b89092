// Python's view of the CPU back end. job.py checks every tensor before its address comes here.
#include <nanobind/nanobind.h>

#include <stdexcept>

#include "cpu.h"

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
}
