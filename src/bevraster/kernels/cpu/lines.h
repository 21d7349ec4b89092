// Draws segments on the CPU: anti-aliased, hard and thin.
#pragma once

#include <cstring>

#include "contours.h"
#include "plane.h"

namespace bev {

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

// The ends are whole pixels in the image.
template <class Pixel> BEV_FN void draw_thin(Plane<Pixel>& plane, Vertex a, Vertex b, Pixel color) {
  plane.row(a.y)[a.x] = plane.row(b.y)[b.x] = color;
  if ((u32(b.x - a.x + 1) <= 2) & (u32(b.y - a.y + 1) <= 2)) return;  // as most of a map's are
  const Hard line = to_thin(a, b);
  const i64 along = line.steep ? plane.stride : 1;
  const i64 sideways = (line.steep ? 1 : plane.stride) * (line.falling ? -1 : 1);
  Pixel* pixel = line.steep ? plane.row(line.u) + line.v : plane.row(line.v) + line.u;
  const int denominator = int(hard_denominator(line));
  for (int step = 1, rest = int(hard_numerator(line, 0)); step < line.run; ++step) {
    const int moves = -((rest += 2 * line.rise) >= denominator);
    rest -= moves & denominator, pixel += along + (moves & sideways), *pixel = color;
  }
}

}  // namespace bev
