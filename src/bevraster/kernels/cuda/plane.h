// Draws one plane of the tile in shared memory: its background, then stages 2 to 5 for each table.
#pragma once

#include "hard.h"
#include "imagery.h"
#include "smooth.h"

namespace bev {

BEV_FN void clear(u32 background, Shared& shared) {
  uint4* const fours = reinterpret_cast<uint4*>(shared.pixels);
#pragma unroll
  for (int i = 0; i < TILE_SIDE * PITCH / 4; i += LANES)
    fours[i + lane()] = make_uint4(background, background, background, background);
}

template <bool AFFINE>
BEV_FN void draw_image(const Job& job, const Tile& tile, const double* matrix, Shared& shared) {
#pragma unroll 2
  for (int y = 0; y < TILE_SIDE; ++y) {
    const Vertex at = image_position(matrix, tile.area.left + lane(), tile.area.top + y, AFFINE);
    u32 a, b, c, d;
    if (is_well_inside(job, at)) read_inside(job, at, a, b, c, d);
    else read_image(job, at, a, b, c, d);
    shared.pixels[y * PITCH + lane()] = bilinear(at, a, b, c, d) & 0x00FFFFFF;
  }
}

BEV_FN void draw_background(const Job& job, const Tile& tile, int plane, Shared& shared) {
  const Channel* const channel = job.channel + plane;
  if (channel->imagery && job.image) {
    double m[9];
    for (int i = 0; i < 9; ++i) m[i] = job.image_from_raster[9LL * tile.sample + i];
    if (m[6] == 0 && m[7] == 0 && m[8] == 1) draw_image<true>(job, tile, m, shared);
    else draw_image<false>(job, tile, m, shared);
  } else if (channel->depth == 3) {
    clear(channel[0].background | channel[1].background << 8 | channel[2].background << 16, shared);
  } else {
    clear(channel->background, shared);
  }
}

// `rank` is the highest of the hard lines on the plane so far.
BEV_FN void draw_table(const Job& job, int table, int plane, int& rank, Shared& shared) {
  const Box& area = shared.tile.area;
  shared.open_call[lane()] = 0;
  for (int gathered = 0; (gathered = gather(job, table, plane, gathered, shared));) {
    const Gathered mine = take(job, table, gathered, shared);
    shared.colors[lane()] = {mine.color & 0x00FF00FF, mine.color >> 8 & 255};
    __syncwarp();
    const bool is_last = lane() >= gathered - 1;
    u32 left = bits_between(0, lesser(gathered, +MOST_CONTOURS) - 1);
    gathered = greater(gathered - MOST_CONTOURS, 0);

    // A run is of lines, or of hard lines, or of polygons of one colour.
    const int kind = mine.style >= HARD_LINE ? HARD_LINE : mine.style == FILL ? FILL : LINE;
    const bool other_kind = kind != of_later_lane(kind, 1);
    const bool other_color = mine.color != of_later_lane(mine.color, 1);
    const bool other_call = mine.call != of_later_lane(mine.call, 1);
    const u32 run_ends = ballot(is_last | other_kind | (other_color & (kind == FILL)));
    const u32 call_ends = run_ends | ballot(other_call);

    while (left) {
      const u32 ends = run_ends & left, members = left & (ends ^ (ends - 1));
      left ^= members;
      const Run run = to_run(table, mine, members);
      const int its_kind = of_lane(kind, run.first_contour);
      if (job.overlay || its_kind == HARD_LINE) {
        const u32 mark = job.overlay ? overlay_mark(job, table, mine.row)
                                     : next_mark(shared.colors[lane()].joined(), rank, shared);
        draw_hard(job, area, run, mark, shared);
        continue;
      }
      u32 inside = 0;
      if (its_kind == FILL) {
        const bool goes_on = !left && !(call_ends >> (MOST_CONTOURS - 1) & 1);
        inside = find_insides(job, area, run, call_ends & members, goes_on, shared);
        paint(inside, shared.colors[run.first_contour].joined(), shared);
      }
      draw_smooth(job, area, run, its_kind == FILL, inside, shared);
    }
  }
}

BEV_FN void draw_plane(const Job& job, int plane, Shared& shared) {
  if (job.overlay) clear(0, shared);
  else draw_background(job, shared.tile, plane, shared);
  __syncwarp();
  int rank = 0;
#pragma unroll 1
  for (int table = LINES; table <= AGENTS; ++table)
    if (ballot(shared.found[table][slot_of(shared.tile, plane)].end))
      draw_table(job, table, plane, rank, shared);
}

}  // namespace bev
