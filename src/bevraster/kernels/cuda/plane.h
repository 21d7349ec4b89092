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

// A lane's role is its contour's style, less whether it is closed, and these.
constexpr int ENDS_RUN = STYLE_COUNT, ENDS_CALL = 2 * STYLE_COUNT;
constexpr int HAS_SPARE = 4 * STYLE_COUNT;  // the lane has a gathered row for the next round
static_assert(!(STYLE_COUNT & (STYLE_COUNT - 1)));

BEV_FN void draw_table(const Job& job, int table, int plane, Shared& shared) {
  const Box& area = shared.tile.area;
  shared.open_call[lane()] = 0;
  for (int gathered = 0; (gathered = gather(job, table, plane, gathered, shared));) {
    const Gathered mine = take(job, table, gathered, shared);
    shared.colors[lane()] = {mine.color & 0x00FF00FF, mine.color >> 8 & 255};
    __syncwarp();
    const bool is_last = lane() >= gathered - 1;
    u32 left = bits_between(0, lesser(gathered, +MOST_CONTOURS) - 1);
    const bool has_spare = lane() < gathered - MOST_CONTOURS;

    // A run is of one style of lines, closed or not, or of one style of polygons in one colour.
    const int kind = mine.style - (is_closed(mine.style) & !is_filled(mine.style));
    const bool other_kind = kind != of_later_lane(kind, 1);
    const bool other_color = mine.color != of_later_lane(mine.color, 1);
    const bool other_call = mine.call != of_later_lane(mine.call, 1);
    const bool ends_run = is_last | other_kind | (other_color & is_filled(kind));
    shared.roles[lane()] = u8(kind | ends_run * ENDS_RUN | (ends_run | other_call) * ENDS_CALL |
                              has_spare * HAS_SPARE);

    while (left) {
      const int role = shared.roles[lane()];
      const u32 ends = ballot(role & ENDS_RUN) & left, members = left & (ends ^ (ends - 1));
      const u32 call_ends = ballot(role & ENDS_CALL) & members;
      left ^= members;
      const Run run = to_run(table, mine, members);
      const int style = of_lane(role, run.first_contour) % STYLE_COUNT;
      const bool goes_on = (members ^ call_ends) >> (MOST_CONTOURS - 1);
      if (job.overlay || style >= HARD_LINE) {
        if (!job.overlay && style == SOLID) {
          const u32 inside = find_insides<SOLID>(job, area, run, call_ends, goes_on, shared);
          paint(inside, shared.colors[run.first_contour].joined(), shared);
          __syncwarp();
        }
        const u32 mark = job.overlay ? overlay_mark(job, table, mine.row)
                                     : next_mark(shared.colors[lane()].joined(), shared);
        draw_hard(job, area, run, !job.overlay && style >= THIN_LINE, mark, shared);
        continue;
      }
      u32 inside = 0;
      if (style == FILL) {
        inside = find_insides<FILL>(job, area, run, call_ends, goes_on, shared);
        paint(inside, shared.colors[run.first_contour].joined(), shared);
      }
      draw_smooth(job, area, run, style == FILL, inside, shared);
    }
    gathered = __popc(ballot(shared.roles[lane()] & HAS_SPARE));
  }
}

BEV_FN void draw_plane(const Job& job, int plane, Shared& shared) {
  if (job.overlay) clear(0, shared);
  else draw_background(job, shared.tile, plane, shared);
  __syncwarp();
  shared.ranks[lane()] = 0;
#pragma unroll 1
  for (int table = LINES; table <= AGENTS; ++table)
    if (ballot(shared.found[table][slot_of(shared.tile, plane)].end))
      draw_table(job, table, plane, shared);
}

}  // namespace bev
