// What a block owns, and its shared memory. A block is one warp.
#pragma once

#include "job.h"
#include "warp.h"

namespace bev {

// The launcher sizes the grid from the same numbers.
constexpr int TILE_SIDE = 32, TILE_CHANNELS = 32;

// Words from one row of pixels to the next. Rows start on 16 bytes, and the pixels of a line in any
// direction spread over the banks.
constexpr int PITCH = TILE_SIDE + 4;

constexpr int QUEUE_DEPTH = 16;  // blends that can wait for each lane

struct Tile {
  int sample, first_channel, channels;
  Box area;

  BEV_FN int width() const { return area.right - area.left + 1; }
  BEV_FN int height() const { return area.bottom - area.top + 1; }
};

// A plane goes by the first of its channels that the tile has.
BEV_FN int slot_of(const Tile& tile, int plane) { return greater(plane - tile.first_channel, 0); }

struct alignas(16) Segment {
  Vertex a, b;
};

// A segment's cells within the tile. Each field that varies is given for the item number 0 of a
// Deal of cells, so that a lane finds its own cell with one multiply and add.
struct alignas(16) Stripe {
  int offset, slope;    // across the long axis, of the first of a cell's three pixels
  int rising, falling;  // the strength that each end allows
  int most, gain;
  u32 head, along;  // of a Blend, and its step from one cell to the next
};

// A colour in the two words that are blended.
struct alignas(8) SplitColor {
  u32 red_blue, green;

  BEV_FN u32 joined() const { return red_blue | green << 8; }
};

// Who adds to a lane's queue of blends in this round, and how many are there already.
struct alignas(8) Arrivals {
  u32 lanes, waiting;
};

struct Shared {
  // The plane being drawn. A word is red, green, blue and the rank of the last hard line on it.
  alignas(16) u32 pixels[TILE_SIDE * PITCH];
  union {
    struct {
      u32 odd[LANES - 1][TILE_SIDE], on_edge[TILE_SIDE];
    } insides;
    struct {
      Segment segments[2 * LANES];
      u8 contours[2 * LANES];
      Stripe stripes[LANES];
      u32 cover[TILE_SIDE];
      Arrivals arrivals[LANES];
      u32 blends[QUEUE_DEPTH][LANES];
    } smooth;
    u32 levels[256];
  };
  // For each table and plane, the rows between which lie all that touch the tile.
  Rows found[2][TILE_CHANNELS];
  Tile tile;
  Vertex size;  // the image's. Read from the job, all that follows from it would stay in registers.
  Box surroundings;  // in the tables' own units: what does not overlap it cannot change the tile
  SplitColor colors[LANES];  // of the contours being drawn
  int rows[2 * LANES];       // gathered, and not yet drawn
  u32 open_call[TILE_SIDE];  // the crossings so far of a call that goes on
  u32 weights[32];           // WEIGHT, with the three sides in one word
  // Each lane's own, for which it has no register: the plane's highest rank, and its role.
  u8 ranks[LANES], roles[LANES];
};

}  // namespace bev
