// Stage 5: applies blends to pixels, in order.
//
// Blends do not commute, and short segments pile many on the same few pixels. So each pixel has an
// owner, the lane with the number of its bank, and each owner has a queue. Lanes fill the queues in
// parallel, and then each works through its own, with no conflict and few of them idle.
#pragma once

#include "tile.h"

namespace bev {

// From the top: the lane of the contour (5 bits), the pixel's word (11), the opacity (8) and the
// fraction that it drops (8). The first two are its head.
using Blend = u32;
constexpr int CONTOUR_SHIFT = 27, PIXEL_SHIFT = 16;

BEV_FN int owner_of(Blend blend) { return blend >> PIXEL_SHIFT & (LANES - 1); }

// rules.h's `blend` on three channels, two of them in one word. It clears the top byte.
BEV_FN u32 blend_rgb(u32 pixel, SplitColor color, u32 alpha) {
  const u32 keep = 256 - alpha;
  const u32 add_two = color.red_blue * alpha + 0x007F007F, add_one = color.green * alpha + 127;
  const u32 two = __byte_perm((pixel & 0x00FF00FF) * keep + add_two, 0, 0x4341) * keep + add_two;
  const u32 one = ((__byte_perm(pixel, 0, 0x4441) * keep + add_one) >> 8) * keep + add_one;
  return __byte_perm(two, one, 0x7351);
}

// Applies the first `count` of this lane's queue.
BEV_FN void apply_blends(u32 count, Shared& shared) {
  __syncwarp();
#pragma unroll 2
  for (u32 i = 0; i < lesser<u32>(count, QUEUE_DEPTH); ++i) {
    const Blend blend = shared.smooth.blends[i][lane()];
    u32& pixel = shared.pixels[blend >> PIXEL_SHIFT & ((1 << (CONTOUR_SHIFT - PIXEL_SHIFT)) - 1)];
    const SplitColor color = shared.colors[blend >> CONTOUR_SHIFT];
    pixel = blend_rgb(pixel, color, __byte_perm(blend, 0, 0x4441));
  }
  __syncwarp();
}

// Queues each lane's three blends, which have three different owners, after those of earlier lanes.
// `waiting` is the length of this lane's own queue.
BEV_FN void queue_blends(const Blend (&blends)[3], const bool (&wanted)[3], u32& waiting,
                         Shared& shared) {
  Arrivals* const arrivals = shared.smooth.arrivals;
  arrivals[lane()] = {0, waiting};
  __syncwarp();
#pragma unroll
  for (int i = 0; i < 3; ++i)
    atomicOr(&arrivals[owner_of(blends[i])].lanes, wanted[i] ? 1u << lane() : 0);
  __syncwarp();
  u32 places[3];
#pragma unroll
  for (int i = 0; i < 3; ++i) {
    const Arrivals those = arrivals[owner_of(blends[i])];
    places[i] = wanted[i] ? those.waiting + __popc(those.lanes & earlier_lanes()) : ALL;
  }
  waiting += __popc(arrivals[lane()].lanes);
  while (true) {
#pragma unroll
    for (int i = 0; i < 3; ++i)
      if (places[i] < QUEUE_DEPTH) shared.smooth.blends[places[i]][owner_of(blends[i])] = blends[i];
    if (!ballot(waiting > QUEUE_DEPTH)) break;
    // What did not fit moves up. What did wraps round, and is not stored again.
    apply_blends(waiting, shared);
    waiting -= lesser<u32>(waiting, QUEUE_DEPTH);
    for (u32& place : places) place -= QUEUE_DEPTH;
  }
  __syncwarp();
}

}  // namespace bev
