// Draws one sample on the CPU, into planes of bytes.
#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "../imagery.h"
#include "contours.h"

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

// A cell's three pixels are blended together, one in each of the first three words.
using Words = u32 __attribute__((vector_size(16)));
using Lanes = u16 __attribute__((vector_size(16)));

struct CellWeights {
  u32 words[32][4] = {};
  constexpr CellWeights() {
    for (int i = 0; i < 32; ++i)
      for (int side = 0; side < 3; ++side) words[i][side] = WEIGHT[side][i] * 0x10001u;
  }
};
alignas(16) constexpr CellWeights CELL_WEIGHTS;

template <class Pixel> BEV_FN void draw_smooth(Plane<Pixel>& plane, const Smooth s, u32 color) {
  const i64 along = s.steep ? plane.stride : 1, sideways = s.steep ? 1 : plane.stride;
  const Lanes colors = Lanes(Words{color, color, color, color});
  Pixel* line = plane.row(0) + s.first * along;
  for (int cell = s.first; cell <= s.last; ++cell, line += along) {
    const int position = across(s, cell);
    Lanes weights;
    std::memcpy(&weights, CELL_WEIGHTS.words[phase(position)], sizeof weights);
    const Lanes alpha = opacity(Lanes{} + u16(strength(s, cell)), weights);
    Pixel* const pixel = line + (position >> 16) * sideways;
    const Lanes before = Lanes(Words{pixel[-sideways], pixel[0], pixel[sideways], 0});
    Lanes after = blend(before & 255, colors & 255, alpha);
    if (sizeof(Pixel) > 1) after |= blend(before >> 8, colors >> 8, alpha) << 8;
    for (int side = 0; side < 3; ++side) pixel[(side - 1) * sideways] = Pixel(Words(after)[side]);
  }
}

// Calls plot(x, y) for a contour's hard pixels, walking only the steps that face the image.
template <class Plot> BEV_FN void draw_hard(const Job& job, const Contour& contour, Plot plot) {
  for (int segment = 0; segment < segment_count(contour); ++segment) {
    Vertex a, b;
    Hard line;
    read_segment(job, contour, segment, a, b);
    if (!to_hard(whole_pixel(job, a), whole_pixel(job, b), line)) continue;
    const int length = line.steep ? job.height : job.width;
    const int breadth = line.steep ? job.width : job.height;
    const int last = lesser(line.u + line.run, length - 1);
    for (int u = greater(line.u, 0); u <= last; ++u) {
      const i64 moved = hard_numerator(line, u - line.u) / hard_denominator(line);
      const i64 v = line.v + (line.falling ? -moved : moved);
      if (v >= 0 && v < breadth) line.steep ? plot(int(v), u) : plot(u, int(v));
    }
  }
}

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

// `index` may be beyond the array: a prefetch cannot fault.
BEV_FN void prefetch(const u32* array, i64 index) {
  __builtin_prefetch(reinterpret_cast<const void*>(size_t(array) + size_t(index) * sizeof(u32)));
}

class Planes {
 public:
  explicit Planes(const Job& job)
      : width_(job.width),
        height_(job.height),
        channels_(job.channel, job.channel + job.channels),
        slot_(job.channels),
        interior_(job) {
    for (int c = 0; c < job.channels; ++c) {
      const int depth = job.channel[c].depth;
      slot_[c] = int(depth == 3 ? color_.size() : grey_.size());
      if (depth == 3) color_.emplace_back(job, c);
      if (depth == 1) grey_.emplace_back(job, c);
    }
  }

  bool suits(const Job& job) const {
    return width_ == job.width && height_ == job.height && int(channels_.size()) == job.channels &&
           !std::memcmp(channels_.data(), job.channel, job.channels * sizeof(Channel));
  }

  template <class Visit> BEV_FN void for_each_plane(Visit visit) {
    for (auto& plane : grey_) visit(plane);
    for (auto& plane : color_) visit(plane);
  }

  BEV_FN void draw(const Job& job, int sample) {
    for_each_plane([](auto& plane) { plane.clear(); });
    for (auto& plane : color_)
      if (job.channel[plane.channel].imagery) draw_image(job, sample, plane);
    for (int table = LINES; table <= AGENTS; ++table) {
      Brush call = {};
      for_each_contour(job, table, sample, [&](const Contour& contour) {
        if (!same_call(call, contour.brush)) finish(call);
        call = contour.brush;
        if (call.depth == 3) draw_contour(job, contour, color_[slot_[call.channel]]);
        else draw_contour(job, contour, grey_[slot_[call.channel]]);
      });
      finish(call);
    }
  }

 private:
  static BEV_FN void draw_image(const Job job, int sample, Plane<u32>& plane) {
    double matrix[9] = {};
    if (job.image) std::copy_n(job.image_from_raster + 9LL * sample, 9, matrix);
    const bool affine = matrix[6] == 0 && matrix[7] == 0 && matrix[8] == 1;
    // A turned raster crosses the image's rows, which the processor cannot foresee. So the pixels
    // that are needed a few rows later are asked for early.
    const i64 ahead = image_index(job, image_position(matrix, job.width / 2, job.height / 2 + 8)) -
                      image_index(job, image_position(matrix, job.width / 2, job.height / 2));
    // Short loops, of which all but the reading vectorise.
    constexpr int RUN = 32;
    Vertex at[RUN];
    u32 a[RUN], b[RUN], c[RUN], d[RUN];
    for (int left = 0; left < job.width; left += RUN) {
      const int count = lesser(+RUN, job.width - left);
      for (int y = 0; y < job.height; ++y) {
        u32* const row = plane.row(y) + left;
        if (affine)
          for (int i = 0; i < RUN; ++i) at[i] = image_position(matrix, left + i, y, true);
        else
          for (int i = 0; i < RUN; ++i) at[i] = image_position(matrix, left + i, y);
        for (int i = 0; i < RUN; i += 2) prefetch(job.image, image_index(job, at[i]) + ahead);
        u32 inside = 1;
        for (int i = 0; i < RUN; ++i) inside &= is_well_inside(job, at[i]);
        if (inside)
          for (int i = 0; i < count; ++i) read_inside(job, at[i], a[i], b[i], c[i], d[i]);
        else
          for (int i = 0; i < count; ++i) read_image(job, at[i], a[i], b[i], c[i], d[i]);
        for (int i = 0; i < count; ++i) row[i] = bilinear(at[i], a[i], b[i], c[i], d[i]);
      }
    }
    plane.touch(0, job.height);
  }

  BEV_FN void finish(const Brush& call) {
    if (call.style != FILL) return;
    if (call.depth == 3) interior_.fill(color_[slot_[call.channel]], call.color);
    else interior_.fill(grey_[slot_[call.channel]], u8(call.color));
  }

  template <class Pixel>
  BEV_FN void draw_contour(const Job& job, const Contour contour, Plane<Pixel>& plane) {
    const u32 color = contour.brush.color;
    if (contour.brush.style >= HARD_LINE) {
      draw_hard(job, contour, [&](int x, int y) {
        plane.row(y)[x] = Pixel(color);
        plane.touch(y, y);
      });
      return;
    }
    const bool fill = contour.brush.style == FILL;
    int top = job.height, bottom = -1;
    for (int segment = 0; segment < segment_count(contour); ++segment) {
      Vertex a, b;
      read_segment(job, contour, segment, a, b);
      const Box box = reach(job, a, b);
      top = lesser(top, box.top), bottom = greater(bottom, box.bottom);
      Point from = to_point(a, fill), to = to_point(b, fill);
      if (fill) interior_.add(to_edge(from, to));
      if (clip(from, to, job.width, job.height)) draw_smooth(plane, to_smooth(from, to), color);
    }
    plane.touch(top, bottom);
  }

  const int width_, height_;
  const std::vector<Channel> channels_;
  std::vector<Plane<u8>> grey_;
  std::vector<Plane<u32>> color_;
  std::vector<int> slot_;  // a channel's place in grey_ or color_
  Interior interior_;
};

}  // namespace bev
