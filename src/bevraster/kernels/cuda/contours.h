// Stage 2: gathers a plane's contours that touch the tile, a lane to each, and reads their
// segments.
#pragma once

#include "tile.h"

namespace bev {

// The last lane only looks ahead, to tell whether a call goes on after the contour before it.
constexpr int MOST_CONTOURS = LANES - 1;

// One lane's contour.
struct Gathered {
  int row, style, call;
  u32 color;
  int origin;  // its first vertex, or for a box its row
  int count;
};

// Reads on in the plane's rows of a table until every lane has a contour, or none is left. Returns
// how many there are now, with the `gathered` that were there.
BEV_FN int gather(const Job& job, int table, int plane, int gathered, Shared& shared) {
  Rows& unread = shared.found[table][slot_of(shared.tile, plane)];
  const u32 end = unread.end;
  u32 next = unread.begin;
  for (; gathered < LANES && next < end; next += LANES) {
    const u32 index = lesser(next + lane(), end - 1);
    const int* row = row_at(job, table, index);
    const bool kept = (index == next + lane()) & (row[CHANNEL] == plane) &
                      overlaps(bounds_of_row(table, row), shared.surroundings) &
                      is_drawable(job, table, row, shared.tile.sample);
    const u32 keepers = ballot(kept);
    if (kept) shared.rows[gathered + __popc(keepers & earlier_lanes())] = index;
    gathered += __popc(keepers);
  }
  __syncwarp();
  if (lane() == 0) unread.begin = next;
  return gathered;
}

// Gives each lane a gathered contour, and strikes off the first MOST_CONTOURS. Spare lanes get the
// last one again.
BEV_FN Gathered take(const Job& job, int table, int gathered, Shared& shared) {
  const int index = shared.rows[lesser(lane(), gathered - 1)];
  const int later = shared.rows[lesser(MOST_CONTOURS + lane(), gathered - 1)];
  __syncwarp();
  shared.rows[lane()] = later;
  __syncwarp();
  const int* row = row_at(job, table, index);
  const int origin = table == LINES ? row[FIRST] : index, count = table == LINES ? row[COUNT] : 4;
  return {index, row[STYLE], row[CALL], u32(row[COLOR]), origin, count};
}

// Neighbouring contours that are drawn in the same way, with their segments dealt out.
struct Run {
  int table, first_contour;
  Deal segments;
  int origin, count,
      shift;  // this lane's contour. An item's number less `shift` is its end vertex.
};

BEV_FN Run to_run(int table, const Gathered& mine, u32 members) {
  const int open = !is_closed(mine.style);
  const Deal segments = deal(members >> lane() & 1 ? mine.count - open : 0);
  return {table, lowest_bit(members), segments, mine.origin, mine.count, segments.start - open};
}

// Reads the segment numbered `base + lane()`, and the lane of its contour. False, with the last
// segment read again, if there are not so many.
BEV_FN bool read_dealt(const Job& job, const Run& run, int base, Segment& segment, int& contour) {
  contour = run.first_contour + giver(run.segments, base);
  const int item = lesser(base + lane(), run.segments.total - 1);
  const int end = item - of_lane(run.shift, contour), count = of_lane(run.count, contour);
  const int origin = of_lane(run.origin, contour);
  const int* vertices = (run.table == LINES ? job.vertices : job.agents + CORNERS) +
                        i64(origin) * (run.table == LINES ? 2 : AGENT_COLUMNS);
  read_ends(job, vertices, count, end, segment.a, segment.b);
  return item == base + lane();
}

}  // namespace bev
