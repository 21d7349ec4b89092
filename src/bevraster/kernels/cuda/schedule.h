// Stage 0: decides what a block draws, if anything.
//
// A junction's tile is several times the work of most, and one that starts last holds up the batch.
// So the grid begins with a second block for each of the last `late_tiles`. That block draws its
// tile if it is crowded, and the usual block draws it if not.
#pragma once

#include "search.h"

namespace bev {

// About one tile in eight on a real city's map has contours with this many vertices.
constexpr int CROWD = 1000;

BEV_FN Tile tile_numbered(const Job& job, u32 number) {
  const u32 columns = (job.width + TILE_SIDE - 1) / TILE_SIDE;
  const u32 rows = (job.height + TILE_SIDE - 1) / TILE_SIDE;
  const u32 groups = (job.channels + TILE_CHANNELS - 1) / TILE_CHANNELS;
  const int left = number % columns * TILE_SIDE, top = number / columns % rows * TILE_SIDE;
  const u32 layer = number / columns / rows;
  Tile tile;
  tile.sample = layer / groups;
  tile.first_channel = layer % groups * TILE_CHANNELS;
  tile.channels = lesser(job.channels - tile.first_channel, +TILE_CHANNELS);
  tile.area = {left, top, lesser(left + TILE_SIDE, job.width) - 1,
               lesser(top + TILE_SIDE, job.height) - 1};
  return tile;
}

// Both blocks of a tile get the same answer, whatever the table holds. A long contour counts for
// little, since most of it lies elsewhere.
BEV_FN bool is_crowded(const Job& job, const Tile& tile, Rows lines) {
  const Box surroundings = find_surroundings(job, tile.area);
  u32 vertices = 0;
#pragma unroll 4
  for (u32 base = lines.begin; base < u32(lines.end); base += LANES) {
    const int* row = row_at(job, LINES, lesser<u32>(base + lane(), lines.end - 1));
    const bool counts = overlaps(bounds_of_row(LINES, row), surroundings);
    vertices += counts & (base + lane() < u32(lines.end)) ? lesser<u32>(row[COUNT], 64) : 0;
  }
  return deal(lesser<u32>(vertices, CROWD)).total >= CROWD;
}

// False if the block has nothing to draw. `rows` are the sample's.
BEV_FN bool find_work(const Job& job, Tile& tile, Rows (&rows)[2]) {
  const u32 tiles = gridDim.x - job.late_tiles, first_late = tiles - job.late_tiles;
  const bool is_early = blockIdx.x < u32(job.late_tiles);
  const u32 number = is_early ? first_late + blockIdx.x : blockIdx.x - job.late_tiles;
  tile = tile_numbered(job, number);
  find_sample(job, tile.sample, rows);
  return number < first_late || is_crowded(job, tile, rows[LINES]) == is_early;
}

}  // namespace bev
