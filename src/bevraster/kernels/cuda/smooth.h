// Stage 4: turns anti-aliased segments into blends, a lane to a segment and then a lane to a cell.
#pragma once

#include "blends.h"
#include "insides.h"

namespace bev {

// The part of a segment that is in the tile, with the number of its first cell as 0. Returns how
// many cells that is.
BEV_FN int to_stripe(const Job& job, const Box& area, const Segment& segment, bool polygon,
                     Stripe& stripe) {
  Point from = to_point(segment.a, polygon), to = to_point(segment.b, polygon);
  if (!clip(from, to, job.width, job.height)) return 0;
  const Smooth s = to_smooth(from, to);
  const int u = s.steep ? area.top : area.left, v = s.steep ? area.left : area.top;
  const int first = greater(s.first, u), last = lesser(s.last, s.steep ? area.bottom : area.right);
  const int cells = last - first + 1;
  stripe.offset = across(s, first) - (v + 1) * UNIT, stripe.slope = s.slope;
  stripe.rising = rising_strength(s, first), stripe.falling = falling_strength(s, first);
  stripe.most = most_strength(stripe.rising, stripe.falling), stripe.gain = s.gain;
  stripe.along = (s.steep ? PITCH : 1) << PIXEL_SHIFT, stripe.head = (first - u) * stripe.along;
  const int one_end = stripe.offset >> 16, other = (stripe.offset + (cells - 1) * s.slope) >> 16;
  const bool misses = greater(one_end, other) < -2 || lesser(one_end, other) >= TILE_SIDE;
  return misses ? 0 : greater(cells, 0);
}

BEV_FN void draw_cell(const Stripe& stripe, int item, bool real, u32& waiting, Shared& shared) {
  const int position = stripe.offset + item * stripe.slope, across = position >> 16;
  const int fade =
      lesser(stripe.rising + STRENGTH_STEP * item, stripe.falling - STRENGTH_STEP * item);
  const u32 strength = lesser(fade, stripe.most) * stripe.gain >> 8;
  const u32 weights = shared.weights[phase(position)];
  const u32 sideways = ((PITCH + 1) << PIXEL_SHIFT) - stripe.along;
  const u32 head = stripe.head + item * stripe.along + across * sideways;
  Blend blends[3];
  bool wanted[3];
#pragma unroll
  for (int side = 0; side < 3; ++side) {
    const u32 opacity = strength * __byte_perm(weights, 0, 0x4440 + side);
    blends[side] = head + side * sideways + opacity;
    wanted[side] = real & (u32(across + side) < TILE_SIDE) & (opacity > 255);
  }
  queue_blends(blends, wanted, waiting, shared);
}

// Draws `count` segments of the ring in shared memory, 32 at most, from `first` on.
BEV_FN void draw_segments(const Job& job, const Box& area, bool polygon, int first, int count,
                          u32& waiting, Shared& shared) {
  auto& memory = shared.smooth;
  const int slot = (first + lane()) & (2 * LANES - 1);
  Stripe stripe;
  __syncwarp();
  const Deal cells =
      deal(lane() < count ? to_stripe(job, area, memory.segments[slot], polygon, stripe) : 0);
  const u32 givers = ballot(cells.start != NO_ITEMS);
  if (cells.start != NO_ITEMS) {
    stripe.offset -= cells.start * stripe.slope;
    stripe.rising -= cells.start * STRENGTH_STEP, stripe.falling += cells.start * STRENGTH_STEP;
    stripe.head += (u32(memory.contours[slot]) << CONTOUR_SHIFT) - cells.start * stripe.along;
    memory.stripes[__popc(givers & earlier_lanes())] = stripe;
  }
  __syncwarp();
  for (int base = 0; base < cells.total; base += LANES) {
    const Stripe its = memory.stripes[giver(cells, base)];
    draw_cell(its, base + lane(), base + lane() < cells.total, waiting, shared);
  }
}

// Draws a run of lines, or the outlines of polygons whose `inside` is painted.
BEV_FN void draw_smooth(const Job& job, const Box& area, const Run& run, bool polygon, u32 inside,
                        Shared& shared) {
  auto& memory = shared.smooth;
  if (polygon) find_cover(area, inside, memory.cover);
  u32 waiting = 0;
  int found = 0,
      drawn = 0;  // segments that show in the tile, which are drawn a full warp at a time
  for (int base = 0; base < run.segments.total || drawn < found;) {
    for (; base < run.segments.total && found - drawn < LANES; base += LANES) {
      Segment segment;
      int contour;
      bool shows = read_dealt(job, run, base, segment, contour);
      const Box box = reach(job, segment.a, segment.b);
      shows &= overlaps(box, area);
      if (polygon & shows) shows = !is_covered(area, box, memory.cover);
      const u32 showing = ballot(shows);
      const int slot = (found + __popc(showing & earlier_lanes())) & (2 * LANES - 1);
      if (shows) memory.segments[slot] = segment, memory.contours[slot] = u8(contour);
      found += __popc(showing);
    }
    const int count = lesser(found - drawn, +LANES);
    if (count) draw_segments(job, area, polygon, drawn, count, waiting, shared);
    drawn += count;
  }
  apply_blends(waiting, shared);
}

}  // namespace bev
