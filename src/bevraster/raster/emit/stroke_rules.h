// The emitter's rules for maps: which contours a stroke makes of a feature, and in what colours.
#pragma once

#include "view_rules.h"

namespace bev {

// style.py's STROKE.
enum Part { WHOLE, JOINED, HALVES, CENTRE };
enum Tint { BY_TYPE, BY_LIGHT_GROUPS, BY_DIRECTION };
constexpr int PALETTE = 64, TYPES = 16;
struct Stroke {
  int map, element, part, channel, style, closed, lights, tint, formats;
  int palette[PALETTE];  // by light and type, or by direction
};

BEV_FN bool applies(const Stroke& stroke, int format) {
  return stroke.formats >> (format & 31) & 1;
}

// A feature as far as strokes care.
struct Shape {
  u32 elements;
  int count, type, light;

  // An outline that joins the next borrows its first point.
  BEV_FN int points() const { return count + ((elements & JOINS) != 0); }
};

BEV_FN Shape shape_of(const Feature& feature, int light) {
  return {feature.elements, int(feature.count), feature.type % TYPES, light};
}

BEV_FN World centre_point(const World* lane, int count, int i) {
  const World left = lane[i], right = lane[count - 1 - i];
  return {(left.x + right.x) / 2, (left.y + right.y) / 2};
}

// The nearest of PALETTE directions, anticlockwise from x, or -1 if it has none.
BEV_FN int direction_of(World v) {
  // The tangents of the angles midway between those of one octant.
  constexpr float BETWEEN[] = {0.04912685f, 0.14833599f, 0.25048696f, 0.35780572f,
                               0.47296478f, 0.59937693f, 0.74165055f, 0.90634717f};
  const float x = magnitude(float(v.x)), y = magnitude(float(v.y));
  if (!(x + y > 0)) return -1;
  int step = 0;
  for (const float tangent : BETWEEN) step += lesser(x, y) > tangent * greater(x, y);
  if (y > x) step = PALETTE / 4 - step;
  if (v.x < 0) step = PALETTE / 2 - step;
  return (v.y < 0 ? PALETTE - step : step) % PALETTE;
}

// Some of the points that a stroke follows: the shape's own, or those of its centre line.
struct Piece {
  int style, color, first, count;
};

// `point(i)` gives those points, in the world.
template <class Point, class Visit>
BEV_FN void for_each_piece(const Stroke& stroke, const Shape& shape, const Projector& projector,
                           Point point, Visit visit) {
  const int lines = stroke.part == HALVES && (shape.elements & LANE) ? 2 : 1;
  const int count = stroke.part == CENTRE || lines == 2 ? shape.count / 2
                    : stroke.part == JOINED             ? shape.points()
                                                        : shape.count;
  for (int first = 0; first < lines * count; first += count) {
    if (stroke.tint != BY_DIRECTION) {
      const bool closed = stroke.part == WHOLE && (stroke.closed || (shape.elements & CLOSED));
      const int style = stroke.style == FILL ? FILL : stroke.style + closed;
      visit(Piece{style, stroke.palette[shape.light * TYPES + shape.type], first, count});
      continue;
    }
    int start = first, direction = -1;
    World from = point(first);
    for (int i = first + 1; i <= first + count; ++i) {
      int next = PALETTE;  // the end
      if (i < first + count) {
        const World to = point(i);
        next = direction_of(projector.turn({to.x - from.x, to.y - from.y})), from = to;
      }
      if (next < 0 || next == direction) continue;
      if (direction >= 0)
        visit(Piece{stroke.style, stroke.palette[direction], start, i - start}), start = i - 1;
      direction = next;
    }
  }
}

// A row of `lines`. Each is a call of its own.
BEV_FN void write_line(int* row, int sample, int call, const Stroke& stroke, const Piece& piece,
                       int first_vertex, const Box& b) {
  const int values[LINE_COLUMNS] = {sample, stroke.channel, piece.style, piece.color,
                                    call,   first_vertex,   piece.count, b.left,
                                    b.top,  b.right,        b.bottom};
  for (int i = 0; i < LINE_COLUMNS; ++i) row[i] = values[i];
}

}  // namespace bev
