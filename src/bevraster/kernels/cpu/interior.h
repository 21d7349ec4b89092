// Fills polygons on the CPU.
#pragma once

#include "plane.h"

namespace bev {

// The interior of one call's polygons. A bit marks each column where inside and outside change
// places, so crossings need no sorting and no list.
class Interior {
 public:
  explicit Interior(const Job& job)
      : width_(job.width),
        height_(job.height),
        words_(job.width / 64 + 1),
        flips_(i64(words_) * job.height),
        on_edge_(flips_.size()) {}

  BEV_FN void add(const Edge edge) {
    const int top = greater(edge.top, 0), bottom = lesser(edge.bottom, height_);
    for (int y = top; y < bottom; ++y) {
      const i64 at = crossing(edge, y), column = at >> 16;
      const int first_right = int(clamp<i64>(column + 1, 0, width_));
      flips_[y * words_ + first_right / 64] ^= 1ULL << first_right % 64;
      if ((at & 0xFFFF) == 0 && column >= 0 && column < width_)
        on_edge_[y * words_ + column / 64] |= 1ULL << column % 64;
    }
    if (top < bottom) top_ = lesser(top_, top), bottom_ = greater(bottom_, bottom);
  }

  // Paints what was added, and forgets it.
  template <class Pixel> BEV_FN void fill(Plane<Pixel>& plane, Pixel color) {
    for (int y = top_; y < bottom_; ++y) {
      Pixel* const row = plane.row(y);
      int start = -1;
      for (int word = 0; word < words_; ++word) {
        u64 flips = flips_[y * words_ + word], on_edge = on_edge_[y * words_ + word];
        if (!(flips | on_edge)) continue;
        flips_[y * words_ + word] = on_edge_[y * words_ + word] = 0;
        for (; flips; flips &= flips - 1) {
          const int x = word * 64 + __builtin_ctzll(flips);
          if (start >= 0) std::fill(row + start, row + x, color);
          start = start < 0 ? x : -1;
        }
        for (; on_edge; on_edge &= on_edge - 1) row[word * 64 + __builtin_ctzll(on_edge)] = color;
      }
    }
    top_ = height_, bottom_ = 0;
  }

 private:
  const int width_, height_, words_;
  std::vector<u64> flips_, on_edge_;
  int top_ = height_, bottom_ = 0;
};

}  // namespace bev
