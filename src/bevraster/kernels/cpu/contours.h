// Walks one sample's contours, and their segments.
#pragma once

#include "../job.h"

namespace bev {

// What a contour is drawn with. Neighbours with equal brushes are one call: filled together.
struct Brush {
  u32 color;
  int call, channel;
  u8 style, depth;
};

BEV_FN bool same_call(const Brush& a, const Brush& b) {
  return a.color == b.color && a.call == b.call && a.channel == b.channel && a.style == b.style;
}

struct Contour {
  Brush brush;
  const int* vertices;
  int count;
};

// The first row of this sample or a later one. Rows that are out of order give some row.
BEV_FN int first_row(const Job& job, int table, int sample) {
  int low = 0;
  for (int high = row_count(job, table); low < high;) {
    const int middle = low + (high - low) / 2;
    if (row_at(job, table, middle)[SAMPLE] < sample) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Reads one row. False if it cannot be drawn, or cannot touch the raster.
BEV_FN bool read_contour(const Job& job, int table, int index, int sample, Contour& contour) {
  const int* row = row_at(job, table, index);
  const Box bounds = bounds_of_row(table, row);
  Vertex low = {bounds.left, bounds.top}, high = {bounds.right, bounds.bottom};
  rescale_both(job, low, high);
  const int channel = row[CHANNEL];
  if (!overlaps(reach(job, low, high), {0, 0, job.width - 1, job.height - 1}) ||
      !is_drawable(job, table, row, sample) || channel < 0 || channel >= job.channels)
    return false;
  const u8 depth = job.overlay ? 1 : job.channel[channel].depth;
  contour.brush = {u32(row[COLOR]), row[CALL], channel, u8(row[STYLE]), depth};
  contour.vertices = table == LINES ? job.vertices + 2 * i64(row[FIRST]) : row + CORNERS;
  contour.count = table == LINES ? row[COUNT] : 4;
  return depth > 0;
}

template <class Visit>
BEV_FN void for_each_contour(const Job& job, int table, int sample, Visit visit) {
  const Rows rows = job.rows
                        ? given_rows(job, table, sample)
                        : Rows{first_row(job, table, sample), first_row(job, table, sample + 1)};
  for (int row = rows.begin; row < rows.end; ++row) {
    Contour contour;
    if (read_contour(job, table, row, sample, contour)) visit(contour);
  }
}

BEV_FN int segment_count(const Contour& c) { return c.count - !is_closed(c.brush.style); }

BEV_FN void read_segment(const Job& job, const Contour& c, int segment, Vertex& a, Vertex& b) {
  read_ends(job, c.vertices, c.count, segment + !is_closed(c.brush.style), a, b);
}

}  // namespace bev
