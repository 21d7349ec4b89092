// Python's view of the CPU back end. checks.py checks every tensor before its address comes here.
#include <nanobind/nanobind.h>

#include <stdexcept>

#include "batch.h"
#include "check.h"

namespace nb = nanobind;

NB_MODULE(_cpu, module) {
  module.def("draw", [](nb::bytes packed, int threads, bool avx2) {
    bev::Job job;
    if (packed.size() != sizeof job) throw std::invalid_argument("job.py and job.h disagree");
    std::memcpy(&job, packed.c_str(), sizeof job);
    nb::gil_scoped_release unlocked;
    bev::draw_on_cpu(job, threads, avx2);
  });

  module.def("rows_are_sound", [](int table, size_t rows, bev::i64 count, int batch, int vertices,
                                  size_t channel, int channels) {
    const auto check =
        table == bev::LINES ? bev::rows_are_sound<bev::LINES> : bev::rows_are_sound<bev::AGENTS>;
    return check(reinterpret_cast<const int*>(rows), count, batch, vertices,
                 reinterpret_cast<const bev::Channel*>(channel), channels);
  });

  module.def("has_avx2", bev::has_avx2);
}
