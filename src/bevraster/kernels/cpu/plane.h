// A plane of bytes that is drawn on.
#pragma once

#include <algorithm>
#include <vector>

#include "../job.h"

namespace bev {

// One channel (Pixel is u8) or three (u32, red lowest). A border takes what a line spills over the
// image's edge, so drawing checks no bounds.
template <class Pixel> class Plane {
 public:
  static constexpr int BORDER = 8;

  Plane(const Job& job, int first_channel)
      : channel(first_channel),
        stride(job.width + 2 * BORDER),
        height_(job.height),
        dirty_(job.height + 2 * BORDER) {
    for (int d = 0; d < job.channel[channel].depth; ++d)
      background |= Pixel(job.channel[channel + d].background << 8 * d);
    pixels_.assign(dirty_.size() * stride, background);
  }

  Pixel* row(int y) { return pixels_.data() + i64(y + BORDER) * stride + BORDER; }
  bool is_dirty(int y) const { return dirty_[y + BORDER]; }

  void touch(int top, int bottom) {
    top = greater(top, 0), bottom = lesser(bottom, height_ - 1);
    if (top <= bottom) std::fill_n(&dirty_[top + BORDER], bottom - top + 1, 1);
  }

  void clear() {
    for (int y = 0; y < height_; ++y)
      if (is_dirty(y)) std::fill_n(row(y) - BORDER, stride, background);
    std::fill(dirty_.begin(), dirty_.end(), 0);
  }

  const int channel, stride;
  Pixel background = 0;

 private:
  const int height_;
  std::vector<u8> dirty_;  // rows that may differ from the background
  std::vector<Pixel> pixels_;
};

}  // namespace bev
