// Projects world geometry into one sample's raster, and collects the kernel's tables.
#pragma once

#include <cmath>
#include <vector>

#include "../../kernels/job.h"
#include "../../scenes/tables.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace bev {

struct Bounds {
  int left, top, right, bottom;  // 1/512 pixel
};

struct Tables {
  std::vector<int> lines, agents;
  std::vector<Vertex> vertices;
};

// emitter.py's VIEWPOINT.
struct Viewpoint {
  double raster_from_world[9];
  double agent_from_world[4];  // without the shift
  World centre;
  double radius;  // map features are taken from the square of this half-width around `centre`
  double dropout;
  u64 seed;
  int target;  // track
  int format;
};

constexpr double FARTHEST = 2147483647.0;

template <bool fused> BEV_FN double dot(const double* row, World p) {
  return (fused ? std::fma(p.y, row[1], p.x * row[0]) : p.x * row[0] + p.y * row[1]) + row[2];
}

// What does not fit, or is not a number, becomes +-FARTHEST.
BEV_FN int quantise(double subpixels) {
  const double floored = subpixels > -FARTHEST ? subpixels : -FARTHEST;
  return int(floored < FARTHEST ? floored : FARTHEST);
}

BEV_FN bool is_affine(const double* m) { return m[6] == 0 && m[7] == 0 && m[8] == 1; }

template <bool fused>
BEV_FN void project_points(const double* matrix, const World* from, size_t count, Vertex* to) {
  double m[9];
  for (int i = 0; i < 9; ++i) m[i] = matrix[i];
  if (is_affine(m)) {
    for (size_t i = 0; i < count; ++i)
      to[i] = {quantise(dot<fused>(m, from[i]) * 512), quantise(dot<fused>(m + 3, from[i]) * 512)};
    return;
  }
  for (size_t i = 0; i < count; ++i) {
    const double w = dot<fused>(m + 6, from[i]), scale = 512 / (w > 0 ? w : 0);
    to[i] = {quantise(dot<fused>(m, from[i]) * scale),
             quantise(dot<fused>(m + 3, from[i]) * scale)};
  }
}

// l5kit projects with a BLAS product, which fuses its multiply and add wherever the processor
// can. A box of round size has corners exactly on a pixel boundary, where that last bit shows.
#if defined(__x86_64__)
__attribute__((target("avx2,fma"))) inline void project_fused(const double* m, const World* from,
                                                              size_t count, Vertex* to) {
  size_t done = 0;
  if (is_affine(m)) {  // two points at a time, which compilers do not find
    const auto column = [&](int i) __attribute__((target("avx2"))) {
      return _mm256_setr_pd(m[i], m[3 + i], m[i], m[3 + i]);
    };
    const __m256d per_x = column(0), per_y = column(1), shift = column(2);
    const __m256d farthest = _mm256_set1_pd(FARTHEST);
    for (; done + 2 <= count; done += 2) {
      const __m256d p = _mm256_loadu_pd(&from[done].x);
      const __m256d x = _mm256_permute_pd(p, 0), y = _mm256_permute_pd(p, 15);
      const __m256d q = (_mm256_fmadd_pd(y, per_y, x * per_x) + shift) * 512;
      const __m256d fitted = _mm256_min_pd(_mm256_max_pd(q, -farthest), farthest);
      _mm_storeu_si128(reinterpret_cast<__m128i*>(to + done), _mm256_cvttpd_epi32(fitted));
    }
  }
  if (done < count) project_points<true>(m, from + done, count - done, to + done);
}

inline void project(const double* m, const World* from, size_t count, Vertex* to) {
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    project_fused(m, from, count, to);
  else project_points<false>(m, from, count, to);
}
#else
inline void project(const double* m, const World* from, size_t count, Vertex* to) {
  project_points<true>(m, from, count, to);
}
#endif

inline Bounds bounds_of(const Vertex* v, size_t count) {
  using Two = int __attribute__((vector_size(16)));
  const Vertex last = v[count - 1];
  Two low = {last.x, last.y, last.x, last.y}, high = low;
  for (size_t i = 0; i + 2 <= count; i += 2) {
    const Two two = {v[i].x, v[i].y, v[i + 1].x, v[i + 1].y};
    low = two < low ? two : low;
    high = two > high ? two : high;
  }
  return {lesser(low[0], low[2]), lesser(low[1], low[3]), greater(high[0], high[2]),
          greater(high[1], high[3])};
}

inline bool fits(const Bounds& b) {
  return lesser(b.left, b.top) > -FARTHEST && greater(b.right, b.bottom) < FARTHEST;
}

class Projector {
 public:
  // Pixels kept around the raster. One is enough at full size; four are down to a quarter of it.
  static constexpr int MARGIN = 4;

  Projector(const Viewpoint& viewpoint, int width, int height)
      : viewpoint(viewpoint), right_((width + MARGIN) * 512), bottom_((height + MARGIN) * 512) {
    const double* m = viewpoint.raster_from_world;
    for (int i = 0; i < 3; ++i) {
      sides_[0][i] = m[i] + MARGIN * m[6 + i];
      sides_[1][i] = m[3 + i] + MARGIN * m[6 + i];
      sides_[2][i] = (width + MARGIN) * m[6 + i] - m[i];
      sides_[3][i] = (height + MARGIN) * m[6 + i] - m[3 + i];
    }
  }

  // False if the world rectangle with this centre and these half sides is out of view.
  bool may_see(World centre, double half_x, double half_y) const {
    bool seen = true;
    for (const auto& side : sides_)
      seen &=
          dot<false>(side, centre) + std::abs(side[0]) * half_x + std::abs(side[1]) * half_y >= 0;
    return seen;
  }

  bool sees(const Bounds& b) const {
    return fits(b) && b.right >= -MARGIN * 512 && b.bottom >= -MARGIN * 512 && b.left <= right_ &&
           b.top <= bottom_;
  }

  World turn(World v) const {
    const double* m = viewpoint.agent_from_world;
    return {m[0] * v.x + m[1] * v.y, m[2] * v.x + m[3] * v.y};
  }

  // Cuts a contour just short of the horizon, which only a camera with perspective has. The cut
  // lies far outside the raster.
  std::vector<World> before_horizon(Span<World> points, bool closed) const {
    const auto depth = [&](World p) {
      return dot<false>(viewpoint.raster_from_world + 6, p) - 1.0 / 64;
    };
    std::vector<World> kept;
    for (size_t i = 0; i < points.size; ++i) {
      const World a = points[i ? i - 1 : (closed ? points.size - 1 : 0)], b = points[i];
      if ((depth(a) < 0) != (depth(b) < 0)) {
        const double t = depth(a) / (depth(a) - depth(b));
        kept.push_back({a.x + t * (b.x - a.x), a.y + t * (b.y - a.y)});
      }
      if (!(depth(b) < 0)) kept.push_back(b);
    }
    return kept;
  }

  const Viewpoint& viewpoint;

 private:
  double sides_[4][3];  // lines in the world, positive on the side in view
  const int right_, bottom_;
};

}  // namespace bev
