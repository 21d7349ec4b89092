// Stage 2: gathers a plane's contours that touch the tile, a lane to each, and reads their segments.
#pragma once

#include "tile.h"

namespace bev {

// The last lane only looks ahead, to tell whether a call goes on after the contour before it.
constexpr int MOST_CONTOURS = LANES - 1;

// The part of one table that a plane has still to draw.
struct Cursor {
  int table, plane;
  u32 next, end;
  int gathered;  // the rows before `next` that wait in shared.rows
};

// One lane's contour.
struct Gathered {
  int row, style, call;
  u32 color;
  int origin;  // its first vertex, or for a box its row
  int count;
};

// Reads on until every lane has a row, or none is left.
BEV_FN void gather(const Job& job, int sample, Cursor& cursor, Shared& shared) {
  for (; cursor.gathered < LANES && cursor.next < cursor.end; cursor.next += LANES) {
    const u32 index = lesser(cursor.next + lane(), cursor.end - 1);
    const int* row = row_at(job, cursor.table, index);
    const bool kept = (index == cursor.next + lane()) & (row[CHANNEL] == cursor.plane) &
                      overlaps(bounds_of_row(cursor.table, row), shared.surroundings) &
                      is_drawable(job, cursor.table, row, sample);
    const u32 keepers = ballot(kept);
    if (kept) shared.rows[cursor.gathered + __popc(keepers & earlier_lanes())] = index;
    cursor.gathered += __popc(keepers);
  }
  __syncwarp();
}

// Gives each lane a gathered contour, and strikes off all but the one that was looked ahead at.
// Spare lanes get the last one again.
BEV_FN Gathered take(const Job& job, Cursor& cursor, Shared& shared) {
  const int index = shared.rows[lesser(lane(), cursor.gathered - 1)];
  cursor.gathered = greater(cursor.gathered - MOST_CONTOURS, 0);
  const int later = lane() < cursor.gathered ? shared.rows[MOST_CONTOURS + lane()] : 0;
  __syncwarp();
  shared.rows[lane()] = later;
  __syncwarp();
  const int* row = row_at(job, cursor.table, index);
  const bool is_box = cursor.table == AGENTS;
  return {index,     row[STYLE], row[CALL], u32(row[COLOR]), is_box ? index : row[FIRST],
          is_box ? 4 : row[COUNT]};
}

// Neighbouring contours that are drawn in the same way, with their segments dealt out.
struct Run {
  int table, first_contour;
  Deal segments;
  int origin, count, shift;  // this lane's contour. An item's number less `shift` is its end vertex.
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
