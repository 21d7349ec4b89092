// Stage 3: paints the insides of a run of polygons of one colour. Lane y holds row y, as a bit
// mask.
//
// Blending a colour into itself changes nothing. So the insides may all be painted before the
// outlines, and an outline that lies wholly on them need not be drawn.
#pragma once

#include "contours.h"

namespace bev {

// An edge from the tile's corner: x in 1/512 pixel, y in whole rows.
struct Slant {
  i64 from, to;  // x at the top and at the bottom
  int top, bottom;
};

// rules.h's Edge, for the rows from `first` to `end`, which may be none.
template <class Int>
BEV_FN void cross_rows(const Slant& edge, int first, int end, u32* odd, u32* on_edge) {
  Int x = 0, step = 0;
  if (first < end) {
    step = Int(edge.to - edge.from) * 128 / (edge.bottom - edge.top);
    x = Int(edge.from) * 128 + (first - edge.top) * step;
  }
  for (int y = first; ballot(y < end); ++y) {
    if ((y < end) & (x < TILE_SIDE * UNIT)) {
      const int column = int(greater<Int>(x, 0)) >> 16;
      atomicXor(odd + y, x < 0 ? ALL : ~1u << column);
      if (x == column * UNIT) atomicOr(on_edge + y, 1u << column);
    }
    x += y < end ? step : 0;
  }
}

// Each lane marks where its edge, if it is `real`, crosses the tile's rows.
BEV_FN void add_edges(const Box& area, const Segment& edge, bool real, u32* odd, u32* on_edge) {
  const int row_a = snapped_row(edge.a) - area.top, row_b = snapped_row(edge.b) - area.top;
  const int from = row_a < row_b ? edge.a.x : edge.b.x, to = row_a < row_b ? edge.b.x : edge.a.x;
  const int low = lesser(from, to), high = greater(from, to), left = area.left << SUBPIXEL_BITS;
  const bool is_left = high < left;  // where, exactly, does not matter
  const Slant slant = {is_left ? -1 : i64(from) - left, is_left ? -1 : i64(to) - left,
                       lesser(row_a, row_b), greater(row_a, row_b)};
  const int first = greater(slant.top, 0);
  const int end = real & (low >> SUBPIXEL_BITS <= area.right)
                      ? lesser(slant.bottom, area.bottom - area.top + 1)
                      : 0;
  if (ballot((first < end) & !is_left & (u32(high) - u32(low) >= 1 << 22)))
    cross_rows<i64>(slant, first, end, odd, on_edge);
  else cross_rows<int>(slant, first, end, odd, on_edge);
}

// The same for a solid polygon.
BEV_FN void add_solid_edges(Vertex size, const Box& area, const Segment& edge, bool real, u32* odd,
                            u32* on_edge) {
  const Vertex whole_a = nearest_pixel(edge.a), whole_b = nearest_pixel(edge.b);
  const int first = greater(lesser(whole_a.y, whole_b.y) - area.top, 0);
  const int end = real ? lesser(greater(whole_a.y, whole_b.y), area.bottom + 1) - area.top : 0;
  Vertex a = whole_a, b = whole_b;
  clip_thin(a, b, size.x, size.y);
  aim_solid_edge(whole_a, whole_b, a, b);
  const Vertex upper = a.y < b.y ? a : b, lower = a.y < b.y ? b : a;
  constexpr i64 one = 1 << SUBPIXEL_BITS;
  const Slant slant = {(upper.x - area.left) * one, (lower.x - area.left) * one, upper.y - area.top,
                       lower.y - area.top};
  cross_rows<i64>(slant, first, end, odd, on_edge);
}

// `call_ends` has a bit for each of the run's contours that is the last of its call. If the run's
// last is not, shared.open_call carries that call's crossings to the next run.
template <int STYLE>
BEV_FN u32 find_insides(const Job& job, const Box& area, const Run& run, u32 call_ends,
                        bool goes_on, Shared& shared) {
  auto& masks = shared.insides;
  const int calls = __popc(call_ends);
  masks.odd[0][lane()] = shared.open_call[lane()], masks.on_edge[lane()] = 0;
#pragma unroll 1
  for (int call = 1; call < calls + goes_on; ++call) masks.odd[call][lane()] = 0;
  __syncwarp();
  for (int base = 0; base < run.segments.total; base += LANES) {
    Segment edge;
    int contour;
    const bool real = read_dealt(job, run, base, edge, contour);
    u32* const odd = masks.odd[__popc(call_ends & ((1u << contour) - 1))];
    if (STYLE == SOLID) add_solid_edges(shared.size, area, edge, real, odd, masks.on_edge);
    else add_edges(area, edge, real, odd, masks.on_edge);
  }
  __syncwarp();
  u32 inside = masks.on_edge[lane()];
#pragma unroll 1
  for (int call = 0; call < calls; ++call) inside |= masks.odd[call][lane()];
  shared.open_call[lane()] = goes_on ? masks.odd[calls][lane()] : 0;
  __syncwarp();
  return inside;
}

BEV_FN void paint(u32 inside, u32 color, Shared& shared) {
  const u32 rows = ballot(inside != 0);
  if (!rows) return;
#pragma unroll 1
  for (int top = lowest_bit(rows) & ~3; top < TILE_SIDE - __clz(rows); top += 4)
#pragma unroll
    for (int y = top; y < top + 4; ++y)
      if (of_lane(inside, y) & 1u << lane()) shared.pixels[y * PITCH + lane()] = color;
}

// For each row, the columns that are inside in it and in all of the next COVER_ROWS - 1.
constexpr int COVER_ROWS = 7;
BEV_FN void find_cover(const Box& area, u32 inside, u32* cover) {
  if (area.top + lane() > area.bottom) inside = ALL;
  inside &= of_later_lane(inside, 1);
  inside &= of_later_lane(inside, 2);
  cover[lane()] = inside & of_later_lane(inside, COVER_ROWS - 4);
  __syncwarp();
}

// True only if all that the area has of this box is inside. The two must overlap.
BEV_FN bool is_covered(const Box& area, const Box& box, const u32* cover) {
  const int top = greater(box.top - area.top, 0);
  const int bottom = lesser(box.bottom, area.bottom) - area.top;
  const u32 columns =
      bits_between(greater(box.left - area.left, 0), lesser(box.right, area.right) - area.left);
  const u32 covered = cover[top] & cover[greater(bottom - COVER_ROWS + 1, top)];
  return (bottom - top < 2 * COVER_ROWS) & !(columns & ~covered);
}

}  // namespace bev
