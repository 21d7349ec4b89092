// What a block of the CUDA kernel owns, and the memory that its threads share.
#pragma once

#include "job.h"

namespace bev {

// cuda.py sizes the grid from the same numbers.
constexpr int TILE_WIDTH = 32, TILE_HEIGHT = 16, TILE_CHANNELS = 32;
constexpr int THREADS = TILE_WIDTH * TILE_HEIGHT / 4, WARPS = THREADS / 32;
constexpr int STRIP_HEIGHT = TILE_HEIGHT / WARPS;
constexpr u32 WHOLE_WARP = 0xFFFFFFFFu;

// A segment, set up.
struct Piece {
  Brush brush;
  Edge edge;
  union {
    Smooth smooth;
    Hard hard;
  };
};

struct Shared {
  // A word for each thread. The spare one puts a pixel's channels in different banks.
  u32 tile[TILE_CHANNELS][THREADS + 1];
  Contour contours[THREADS];
  int ends[THREADS];  // running total of the contours' segments
  int warp_totals[WARPS];
  Piece pieces[THREADS];
  u8 strips[THREADS];  // a bit for each warp that a piece touches
};

// What a block and a thread own.
struct Place {
  int sample, first_channel, channels;
  Box area;
  int x, y;
};

// The call being folded, with a bit for each of the thread's pixels.
struct Call {
  Brush brush;
  u32 odd, on_edge;
};

BEV_FN Place find_place(const Job& job) {
  const u32 columns = (job.width + TILE_WIDTH - 1) / TILE_WIDTH;
  const u32 rows = (job.height + TILE_HEIGHT - 1) / TILE_HEIGHT;
  const u32 groups = (job.channels + TILE_CHANNELS - 1) / TILE_CHANNELS;
  const int left = blockIdx.x % columns * TILE_WIDTH;
  const int top = blockIdx.x / columns % rows * TILE_HEIGHT;
  const u32 layer = blockIdx.x / columns / rows;
  Place place;
  place.sample = layer / groups;
  place.first_channel = layer % groups * TILE_CHANNELS;
  place.channels = lesser(job.channels - place.first_channel, +TILE_CHANNELS);
  place.area = {left, top, lesser(left + TILE_WIDTH, job.width) - 1,
                lesser(top + TILE_HEIGHT, job.height) - 1};
  place.x = left + threadIdx.x % (TILE_WIDTH / 4) * 4;
  place.y = top + threadIdx.x / (TILE_WIDTH / 4);
  return place;
}

}  // namespace bev
