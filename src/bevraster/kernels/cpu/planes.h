// Draws one sample on the CPU, into planes of bytes.
#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "../imagery.h"
#include "interior.h"
#include "lines.h"

namespace bev {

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
    if (!is_filled(call.style)) return;
    if (call.depth == 3) interior_.fill(color_[slot_[call.channel]], call.color);
    else interior_.fill(grey_[slot_[call.channel]], u8(call.color));
  }

  template <class Pixel>
  BEV_FN void draw_contour(const Job& job, const Contour contour, Plane<Pixel>& plane) {
    const u32 color = contour.brush.color;
    if (contour.brush.style >= THIN_LINE) return draw_thin_contour(job, contour, plane);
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

  template <class Pixel>
  BEV_FN void draw_thin_contour(const Job& job, const Contour contour, Plane<Pixel>& plane) {
    const auto pixel_of = [&](int i) {
      Vertex v = {contour.vertices[2 * i], contour.vertices[2 * i + 1]}, again = v;
      rescale_both(job, v, again);
      return nearest_pixel(v);
    };
    const bool closed = is_closed(contour.brush.style), solid = contour.brush.style == SOLID;
    Vertex a = pixel_of(closed ? contour.count - 1 : 0);
    int top = a.y, bottom = a.y;
    for (int end = !closed; end < contour.count; ++end) {
      const Vertex b = pixel_of(end);
      Vertex from = a, to = b;
      if (clip_thin(from, to, job.width, job.height))
        draw_thin(plane, from, to, Pixel(contour.brush.color));
      if (solid && a.y != b.y) interior_.add(to_solid_edge(a, b, from, to));
      top = lesser(top, b.y), bottom = greater(bottom, b.y), a = b;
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
