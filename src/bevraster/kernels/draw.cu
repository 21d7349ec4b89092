// The CUDA back end. A block owns one tile of one sample, and a thread four pixels of a row.
//
// The block takes the sample's contours THREADS at a time, keeps those that touch the tile, and
// sets up their segments in parallel. Each warp then folds, in order, the segments that touch its
// strip into a tile of bytes in shared memory. Only its owner ever changes a pixel, so there are
// no races, and each output element is stored once, at the end.
#include "cuda_fold.h"

namespace bev {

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
    const bool kept =
        row + thread < rows.end &&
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
