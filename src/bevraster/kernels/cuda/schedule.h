// Stage 0: decides what a block draws, if anything.
//
// A junction's tile takes ten times as long as most, and one that starts last holds up the batch.
// So the grid may begin with `early_parts` more blocks for each tile. Those of a crowded tile draw
// a part of it each, and its usual block then leaves it alone. The others end at once.
#pragma once

#include "search.h"

namespace bev {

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

// Every block of a tile gets the same answer, whatever the table holds.
BEV_FN bool is_crowded(const Job& job, const Tile& tile, Rows lines) {
  const Box surroundings = find_surroundings(job, tile.area);
  u32 vertices = 0;
#pragma unroll 4
  for (u32 base = lines.begin; base < u32(lines.end); base += LANES) {
    const int* row = row_at(job, LINES, lesser<u32>(base + lane(), lines.end - 1));
    const bool counts = overlaps(bounds_of_row(LINES, row), surroundings);
    vertices += counts & (base + lane() < u32(lines.end)) ? lesser<u32>(row[COUNT], 64) : 0;
  }
  return deal(lesser<u32>(vertices, job.crowd)).total >= job.crowd;
}

// False if the block has nothing to draw. `rows` are the sample's.
BEV_FN bool find_work(const Job& job, Tile& tile, Rows (&rows)[2]) {
  const u32 early_blocks = gridDim.x - gridDim.x / (job.early_parts + 1);
  const bool is_early = blockIdx.x < early_blocks;
  tile = tile_numbered(job, is_early ? blockIdx.x / job.early_parts : blockIdx.x - early_blocks);
  find_sample(job, tile.sample, rows);
  if (!job.early_parts) return true;
  if (is_crowded(job, tile, rows[LINES]) != is_early) return false;
  if (!is_early) return true;

  const u32 part = blockIdx.x % job.early_parts;
  Box& area = tile.area;
  if (job.early_parts > 1) {
    area.top += part % 2 * (TILE_SIDE / 2);
    area.bottom = lesser(area.bottom, area.top + TILE_SIDE / 2 - 1);
  }
  if (job.early_parts > 2) {
    area.left += part / 2 * (TILE_SIDE / 2);
    area.right = lesser(area.right, area.left + TILE_SIDE / 2 - 1);
  }
  return area.top <= area.bottom && area.left <= area.right;
}

}  // namespace bev
