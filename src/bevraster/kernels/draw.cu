// The CUDA back end. A block owns one tile of one sample, and a thread four pixels of a row.
//
// The block takes the sample's contours THREADS at a time, keeps those that touch the tile, and
// sets up their segments in parallel. Each warp then folds, in order, the segments that touch its
// strip into a tile of bytes in shared memory. Only its owner ever changes a pixel, so there are
// no races, and each output element is stored once, at the end.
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

// ---- Output ----

BEV_FN void store_one(const Job& job, i64 index, u32 bits) {
  if (job.element_bytes == 4) __stcs(static_cast<u32*>(job.out) + index, bits);
  else if (job.element_bytes == 2) __stcs(static_cast<u16*>(job.out) + index, u16(bits));
  else __stcs(static_cast<u8*>(job.out) + index, u8(bits));
}

BEV_FN void store_four(const Job& job, i64 index, u32 a, u32 b, u32 c, u32 d) {
  if (job.element_bytes == 4)
    __stcs(static_cast<uint4*>(job.out) + (index >> 2), make_uint4(a, b, c, d));
  else if (job.element_bytes == 2)
    __stcs(static_cast<uint2*>(job.out) + (index >> 2), make_uint2(a | b << 16, c | d << 16));
  else
    __stcs(static_cast<u32*>(job.out) + (index >> 2), a | b << 8 | c << 16 | d << 24);
}

BEV_FN bool allows_four(const Job& job, int row_elements) {
  return row_elements % 4 == 0 && (u64(job.out) & (4 * job.element_bytes - 1)) == 0;
}

BEV_FN void write_planar(const Job& job, const Place& place, const Shared& shared) {
  if (place.x >= job.width || place.y >= job.height) return;
  const bool wide = allows_four(job, job.width);
  const i64 plane = i64(job.height) * job.width;
  i64 index = element_index(job, place.sample, place.first_channel, place.y, place.x);
  const u32* level = job.levels + place.first_channel * 256;
  for (int c = 0; c < place.channels; ++c, index += plane, level += 256) {
    const u32 word = shared.tile[c][threadIdx.x];
    if (wide)
      store_four(job, index, level[word & 255], level[word >> 8 & 255], level[word >> 16 & 255],
                 level[word >> 24]);
    else
      for (int i = 0; i < 4 && place.x + i < job.width; ++i)
        store_one(job, index + i, level[word >> 8 * i & 255]);
  }
}

BEV_FN u32 level_at(const Job& job, const Place& place, const Shared& shared, int pixel, int c) {
  const u32 value = shared.tile[c][pixel >> 2] >> 8 * (pixel & 3) & 255;
  return job.levels[(place.first_channel + c) * 256 + value];
}

// Each warp writes its strip row by row, with its lanes on neighbouring elements.
BEV_FN void write_channels_last(const Job& job, const Place& place, const Shared& shared) {
  const int lane = threadIdx.x % 32, first_row = threadIdx.x / 32 * STRIP_HEIGHT;
  const int elements = (place.area.right - place.area.left + 1) * place.channels;
  const int rows = lesser(place.area.bottom - place.area.top + 1, first_row + STRIP_HEIGHT);
  const bool wide = place.channels == job.channels && allows_four(job, job.width * job.channels);
  for (int e = wide ? 4 * lane : lane; e < elements; e += wide ? 128 : 32) {
    const int column = e / place.channels, channel = e % place.channels;
    for (int row = first_row; row < rows; ++row) {
      const i64 index = element_index(job, place.sample, place.first_channel + channel,
                                      place.area.top + row, place.area.left + column);
      int pixel = row * TILE_WIDTH + column, c = channel;
      if (!wide) {
        store_one(job, index, level_at(job, place, shared, pixel, c));
        continue;
      }
      u32 bits[4];
      for (int i = 0; i < 4; ++i) {
        bits[i] = level_at(job, place, shared, pixel, c);
        if (++c == place.channels) c = 0, ++pixel;
      }
      store_four(job, index, bits[0], bits[1], bits[2], bits[3]);
    }
  }
}

// ---- Folding segments into a thread's pixels ----

BEV_FN void clear_tile(const Job& job, const Place& place, Shared& shared) {
  u32 image[4] = {0, 0, 0, 0};
  for (int i = 0; i < 4 && job.image; ++i) {
    const double* matrix = job.image_from_raster + 9LL * place.sample;
    const Vertex position = image_position(matrix, place.x + i, place.y);
    u32 a, b, c, d;
    read_image(job, position, a, b, c, d);
    image[i] = bilinear(position, a, b, c, d);
  }
  for (int c = 0; c < place.channels; ++c) {
    const Channel channel = job.channel[place.first_channel + c];
    u32 word = channel.background * 0x01010101u;
    if (channel.imagery) {
      word = 0;
      for (int i = 0; i < 4; ++i) word |= (image[i] >> 8 * (channel.imagery - 1) & 255) << 8 * i;
    }
    shared.tile[c][threadIdx.x] = word;
  }
}

// Sets the pixels whose bits are in `pixels` to the brush's colour.
BEV_FN void paint(const Job& job, const Place& place, Shared& shared, const Brush& brush,
                  u32 pixels) {
  if (!pixels) return;
  if (job.overlay) {
    for (int i = 0; i < 4; ++i)
      if ((pixels >> i & 1) && place.x + i < job.width && place.y < job.height)
        store_one(job, element_index(job, place.sample, brush.channel, place.y, place.x + i),
                  brush.color);
    return;
  }
  const u32 mask = (pixels * 0x00204081u & 0x01010101u) * 255;  // a byte for each bit
  for (int d = 0; d < brush.depth; ++d) {
    const int c = brush.channel + d - place.first_channel;
    if (c < 0 || c >= place.channels) continue;
    u32& word = shared.tile[c][threadIdx.x];
    word = (word & ~mask) | ((brush.color >> 8 * d & 255) * 0x01010101u & mask);
  }
}

BEV_FN void fold_smooth(const Place& place, Shared& shared, const Brush& brush, const Smooth& s) {
  u32 alpha[4];
  for (int i = 0; i < 4; ++i) {
    const int cell = s.steep ? place.y : place.x + i;
    alpha[i] = 0;
    if (cell < s.first || cell > s.last) continue;
    const int position = across(s, cell);
    const int side = (s.steep ? place.x + i : place.y) - (position >> 16) + 1;
    if (u32(side) < 3) alpha[i] = opacity<u32>(strength(s, cell), WEIGHT[side][phase(position)]);
  }
  if (!(alpha[0] | alpha[1] | alpha[2] | alpha[3])) return;
  for (int d = 0; d < brush.depth; ++d) {
    const int c = brush.channel + d - place.first_channel;
    if (c < 0 || c >= place.channels) continue;
    const u32 before = shared.tile[c][threadIdx.x], color = brush.color >> 8 * d & 255;
    u32 after = 0;
    for (int i = 0; i < 4; ++i) after |= blend(before >> 8 * i & 255, color, alpha[i]) << 8 * i;
    shared.tile[c][threadIdx.x] = after;
  }
}

BEV_FN void fold_edge(const Place& place, const Edge& edge, Call& call) {
  if (place.y < edge.top || place.y >= edge.bottom) return;
  const i64 at = crossing(edge, place.y);
  const int column = int(clamp((at >> 16) - place.x, -1LL, 4LL));
  call.odd ^= 15u << (column + 1) & 15;
  if ((at & 0xFFFF) == 0 && column >= 0) call.on_edge |= 1u << column & 15;
}

BEV_FN u32 hard_pixels(const Place& place, const Hard& line) {
  u32 pixels = 0;
  for (int i = 0; i < 4; ++i) {
    const i64 steps = (line.steep ? place.y : place.x + i) - i64(line.u);
    const i64 offset = (line.steep ? place.x + i : place.y) - i64(line.v);
    const i64 moved = line.falling ? -offset : offset;
    if (steps < 0 || steps > line.run || moved < 0 || moved > line.rise) continue;
    const i64 remainder = hard_numerator(line, steps) - moved * hard_denominator(line);
    if (remainder >= 0 && remainder < hard_denominator(line)) pixels |= 1u << i;
  }
  return pixels;
}

BEV_FN void finish_call(const Job& job, const Place& place, Shared& shared, Call& call) {
  paint(job, place, shared, call.brush, call.odd | call.on_edge);
  call.odd = call.on_edge = 0;
}

BEV_FN void fold(const Job& job, const Place& place, Shared& shared, const Piece& piece,
                 Call& call) {
  const Brush brush = piece.brush;
  if (!same_call(brush, call.brush)) {
    finish_call(job, place, shared, call);
    call.brush = brush;
  }
  if (brush.style >= HARD_LINE) {
    paint(job, place, shared, brush, hard_pixels(place, piece.hard));
    return;
  }
  if (piece.smooth.first <= piece.smooth.last) fold_smooth(place, shared, brush, piece.smooth);
  if (brush.style == FILL) fold_edge(place, piece.edge, call);
}

// ---- Gathering the tile's segments ----

// A bit for each strip that holds one of the rows top..bottom.
BEV_FN u32 strips_of(const Box& area, int top, int bottom) {
  top = greater(top, area.top), bottom = lesser(bottom, area.bottom);
  if (top > bottom) return 0;
  return (2u << (bottom - area.top) / STRIP_HEIGHT) - (1u << (top - area.top) / STRIP_HEIGHT);
}

BEV_FN u32 strips_of(const Box& area, const Smooth& s) {
  const int first = greater(s.first, s.steep ? area.top : area.left);
  const int last = lesser(s.last, s.steep ? area.bottom : area.right);
  if (first > last) return 0;
  const int a = across(s, first) >> 16, b = across(s, last) >> 16;
  const int low = lesser(a, b) - 1, high = greater(a, b) + 1;
  if (!s.steep) return strips_of(area, low, high);
  return low <= area.right && high >= area.left ? strips_of(area, first, last) : 0;
}

// Sets up one segment, and returns the strips that it touches.
BEV_FN u32 set_up(const Job& job, const Box& area, const Contour& contour, int segment,
                  Piece& piece) {
  Vertex a, b;
  read_segment(job, contour, segment, a, b);
  const Box box = reach(job, a, b);
  const bool fill = contour.brush.style == FILL, touches = overlaps(box, area);
  // An edge left of the tile still decides which of its pixels are inside.
  if (!touches && !(fill && box.left <= area.right && strips_of(area, box.top, box.bottom)))
    return 0;
  piece.brush = contour.brush;
  if (contour.brush.style >= HARD_LINE) {
    const bool drawn = to_hard(whole_pixel(job, a), whole_pixel(job, b), piece.hard);
    return drawn ? strips_of(area, box.top, box.bottom) : 0;
  }
  Point from = to_point(a, fill), to = to_point(b, fill);
  u32 strips = 0;
  if (fill) {
    piece.edge = to_edge(from, to);
    strips = strips_of(area, piece.edge.top, piece.edge.bottom - 1);
  }
  piece.smooth.first = 1, piece.smooth.last = 0;
  if (touches && clip(from, to, job.width, job.height)) {
    piece.smooth = to_smooth(from, to);
    strips |= strips_of(area, piece.smooth);
  }
  return strips;
}

// Fills shared.ends with the running total of `count` over the block, and returns the total.
BEV_FN int accumulate(Shared& shared, int count) {
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  for (int step = 1; step < 32; step *= 2) {
    const int below = __shfl_up_sync(WHOLE_WARP, count, step);
    if (lane >= step) count += below;
  }
  if (lane == 31) shared.warp_totals[warp] = count;
  __syncthreads();
  int total = 0;
  for (int w = 0; w < WARPS; ++w) {
    if (w == warp) shared.ends[threadIdx.x] = total + count;
    total += shared.warp_totals[w];
  }
  __syncthreads();
  return total;
}

BEV_FN void draw_table(const Job& job, const Place& place, Shared& shared, int table) {
  const int thread = threadIdx.x;
  const Rows rows = rows_of(job, table, place.sample);
  Call call = {};
  for (i64 row = rows.begin; row < rows.end; row += THREADS) {
    Contour contour;
    const bool kept = row + thread < rows.end &&
                      read_contour(job, table, int(row + thread), place.sample, place.area, contour) &&
                      contour.brush.channel + contour.brush.depth > place.first_channel &&
                      contour.brush.channel < place.first_channel + place.channels;
    if (kept) shared.contours[thread] = contour;
    const int total = accumulate(shared, kept ? segment_count(contour) : 0);

    for (int base = 0; base < total; base += THREADS) {
      const int segment = base + thread;
      u32 strips = 0;
      if (segment < total) {
        int owner = 0;  // the first contour that ends after this segment
        for (int step = THREADS / 2; step > 0; step /= 2)
          if (shared.ends[owner + step - 1] <= segment) owner += step;
        const int within = segment - (owner ? shared.ends[owner - 1] : 0);
        strips = set_up(job, place.area, shared.contours[owner], within, shared.pieces[thread]);
      }
      shared.strips[thread] = u8(strips);
      __syncthreads();  // the pieces are ready
      for (int group = 0; group < THREADS && base + group < total; group += 32) {
        u32 mine = __ballot_sync(WHOLE_WARP, shared.strips[group + thread % 32] >> thread / 32 & 1);
        for (; mine; mine &= mine - 1)
          fold(job, place, shared, shared.pieces[group + __ffs(mine) - 1], call);
      }
      __syncthreads();  // the pieces may be replaced
    }
  }
  finish_call(job, place, shared, call);
}

}  // namespace bev

extern "C" __global__ void __launch_bounds__(bev::THREADS, 4) draw(const bev::Job job) {
  using namespace bev;
  __shared__ Shared shared;
  const Place place = find_place(job);
  if (!job.overlay) clear_tile(job, place, shared);
#pragma unroll 1
  for (int table = LINES; table <= AGENTS; ++table) draw_table(job, place, shared, table);
  if (job.overlay) return;
  if (job.channels_last) {
    __syncthreads();  // threads now read each other's pixels
    write_channels_last(job, place, shared);
  } else {
    write_planar(job, place, shared);
  }
}
