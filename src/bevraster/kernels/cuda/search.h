// Stage 1: finds the rows of the tables that may touch the tile, and the planes that they are in.
#pragma once

#include "tile.h"

namespace bev {

// The sample's rows in both tables. Four searches run at once, each probing eight rows a step.
BEV_FN void find_sample(const Job& job, int sample, Rows (&rows)[2]) {
  if (job.rows) {
    for (int t = LINES; t <= AGENTS; ++t) rows[t] = given_rows(job, t, sample);
    return;
  }
  const int search = lane() / 8, table = search / 2, wanted = sample + search % 2;
  u32 low = 0, high = row_count(job, table);
  while (ballot(low < high)) {
    const u32 step = (high - low + 7) / 8, probe = low + step * (lane() % 8 + 1) - 1;
    const bool before = low < high && probe < high && row_at(job, table, probe)[SAMPLE] < wanted;
    low += step * __popc(ballot(before) >> 8 * search & 255);
    high = step ? lesser(high, low + step - 1) : high;
  }
  for (int t = LINES; t <= AGENTS; ++t)
    rows[t] = {int(of_lane(low, 16 * t)), int(of_lane(low, 16 * t + 8))};
}

// Undoes `rescale`, and then moves on by a margin, in the direction `outwards`.
BEV_FN int unscale(int value, double inverse_scale, int origin, int outwards) {
  const double given = (value + outwards + origin * 512.0) * inverse_scale + 2 * outwards;
  return int(clamp(given, -2147483648.0, 2147483647.0));
}

BEV_FN Box find_surroundings(const Job& job, const Box& area) {
  if (job.overlay) return area;
  constexpr int one = 1 << SUBPIXEL_BITS;
  const Box box = {(area.left - REACH.right) * one, (area.top - REACH.bottom) * one,
                   (area.right - REACH.left + 1) * one - 1,
                   (area.bottom - REACH.top + 1) * one - 1};
  if (!is_rescaled(job)) return box;
  const double x = 1 / job.scale_x, y = 1 / job.scale_y;
  return {unscale(box.left, x, job.left, -1), unscale(box.top, y, job.top, -1),
          unscale(box.right, x, job.left, 1), unscale(box.bottom, y, job.top, 1)};
}

// Fills shared.surroundings and shared.found, from `all` the sample's rows. `first_plane` may have
// begun before the tile's first channel.
BEV_FN void find_planes(const Job& job, const Tile& tile, const Rows (&all)[2], u32 first_plane,
                        Shared& shared) {
  const Box surroundings = find_surroundings(job, tile.area);
  if (lane() == 0) shared.surroundings = surroundings;
  for (int t = LINES; t <= AGENTS; ++t) shared.found[t][lane()] = {all[t].end, 0};
  const u32 planes = tile.first_channel + tile.channels - first_plane;
  __syncwarp();
#pragma unroll
  for (int t = LINES; t <= AGENTS; ++t)
#pragma unroll 2
    for (u32 base = all[t].begin; base < u32(all[t].end); base += LANES) {
      const u32 index = lesser<u32>(base + lane(), all[t].end - 1);
      const int* row = row_at(job, t, index);
      const int channel = row[CHANNEL];
      if (overlaps(bounds_of_row(t, row), surroundings) & (channel - first_plane < planes)) {
        Rows& found = shared.found[t][slot_of(tile, channel)];
        atomicMin(&found.begin, int(index));
        atomicMax(&found.end, int(index) + 1);
      }
    }
  __syncwarp();
}

}  // namespace bev
