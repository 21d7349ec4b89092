// Python's view of the emitter: a batch of views in, the kernel's three tables out.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <deque>
#include <memory>

#include "emit_boxes.h"
#include "emit_map.h"

namespace nb = nanobind;
using namespace bev;

namespace {

// Reads NumPy arrays of records in place, and holds them while it lives.
class Arrays {
 public:
  ~Arrays() {
    for (Py_buffer& buffer : buffers_) PyBuffer_Release(&buffer);
  }

  template <class T> Span<T> read(nb::handle array) {
    Py_buffer& buffer = buffers_.emplace_back();
    if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_SIMPLE)) throw nb::python_error();
    if (buffer.len % sizeof(T) || (buffer.len && size_t(buffer.buf) % alignof(T)))
      throw std::invalid_argument("an array does not hold the records expected of it");
    return {static_cast<const T*>(buffer.buf), buffer.len / sizeof(T)};
  }

 private:
  std::deque<Py_buffer> buffers_;
};

template <class T> Span<T> part(Span<T> all, Range range) {
  return all.part(range.first, i64(u64(range.end) - u64(range.first)));
}

// Many maps end to end, and which of them each sample uses.
struct Atlas {
  struct Ranges {
    Range features, groups, points, controls;
  };
  Map all;
  Span<Ranges> ranges;

  Map of(int sample) const {
    const Ranges& r = ranges.at(sample);
    return {part(all.features, r.features), part(all.groups, r.groups), part(all.points, r.points),
            part(all.controls, r.controls)};
  }
};

// A table's memory goes to NumPy uncopied, and comes back here when NumPy is done with it: the page
// faults of a fresh table cost more than filling it does. The GIL guards the spares.
template <class T, int columns> class Recycler {
 public:
  static std::vector<T> take() {
    if (spares().empty()) return {};
    std::vector<T> table = std::move(spares().back());
    spares().pop_back();
    table.clear();
    return table;
  }

  static auto lend(std::vector<T>& table) {
    table.reserve(1);  // an empty array still needs an address
    auto* held = new std::vector<T>(std::move(table));
    const nb::capsule owner(held, [](void* pointer) noexcept {
      const std::unique_ptr<std::vector<T>> returned(static_cast<std::vector<T>*>(pointer));
      if (spares().size() < MOST_SPARES) spares().push_back(std::move(*returned));
    });
    const size_t rows = held->size() * sizeof(T) / sizeof(int) / columns;
    return nb::ndarray<nb::numpy, int, nb::ndim<2>>(held->data(), {rows, columns}, owner);
  }

 private:
  static constexpr size_t MOST_SPARES = 4;

  static std::vector<std::vector<T>>& spares() {
    static auto* all = new std::vector<std::vector<T>>;  // arrays can outlive static objects
    return *all;
  }
};

using Lines = Recycler<int, LINE_COLUMNS>;
using Agents = Recycler<int, AGENT_COLUMNS>;
using Vertices = Recycler<Vertex, 2>;
using Starts = Recycler<int, 3>;

nb::tuple emit(int width, int height, nb::handle eyes_in, nb::list atlases_in,
               nb::handle strokes_in, nb::handle lit_in, nb::handle lit_ranges_in,
               nb::handle rules_in, nb::handle boxes_in, nb::handle box_ranges_in,
               nb::handle cosines_in, nb::handle sines_in) {
  Arrays arrays;
  const auto eyes = arrays.read<Eye>(eyes_in);
  const auto strokes = arrays.read<Stroke>(strokes_in);
  const auto lit = arrays.read<u64>(lit_in);
  const auto lit_ranges = arrays.read<Range>(lit_ranges_in);
  const auto rules = arrays.read<BoxRule>(rules_in);
  const auto boxes = arrays.read<AgentBox>(boxes_in);
  const auto box_ranges = arrays.read<Range>(box_ranges_in);
  const auto cosines = arrays.read<float>(cosines_in), sines = arrays.read<float>(sines_in);
  std::vector<Atlas> atlases;
  for (nb::handle a : atlases_in)
    atlases.push_back({{arrays.read<Feature>(a[0]), arrays.read<Group>(a[1]),
                        arrays.read<World>(a[2]), arrays.read<Control>(a[3])},
                       arrays.read<Atlas::Ranges>(a[4])});

  Tables tables = {Lines::take(), Agents::take(), Vertices::take()};
  std::vector<int> starts = Starts::take();
  starts.resize(3);
  {
    nb::gil_scoped_release unlocked;
    MapEmitter map_emitter(tables);
    std::vector<Map> maps(atlases.size());
    const i64 frames = eyes.size ? box_ranges.size / eyes.size : 0;
    for (int sample = 0; sample < int(eyes.size); ++sample) {
      const Camera camera(eyes[sample], width, height);
      for (size_t i = 0; i < maps.size(); ++i) maps[i] = atlases[i].of(sample);
      map_emitter.emit(sample, camera, maps, part(lit, lit_ranges.at(sample)), strokes);
      int call = 0;
      for (const BoxRule& rule : rules) {
        const Range rows = box_ranges.part(sample * frames, frames).at(rule.frame);
        emit_boxes(sample, camera, rule, part(boxes, rows), part(cosines, rows).data,
                   part(sines, rows).data, call, tables);
      }
      starts.insert(starts.end(),
                    {int(tables.lines.size() / LINE_COLUMNS),
                     int(tables.agents.size() / AGENT_COLUMNS), int(tables.vertices.size())});
    }
  }
  return nb::make_tuple(Lines::lend(tables.lines), Agents::lend(tables.agents),
                        Vertices::lend(tables.vertices), Starts::lend(starts));
}

}  // namespace

NB_MODULE(_emit, module) { module.def("emit", &emit); }
