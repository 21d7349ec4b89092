// Turns drawn planes into one sample of the output.
//
// Most of a raster is background. A few rows at a time are set to pure background and patched where
// a plane differs: in place, or, for a large output, in the first-level cache, to be streamed
// out.
#pragma once

#include <cstring>
#include <vector>

#include "planes.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace bev {

using Copy = void (*)(void* to, const void* from, size_t bytes);

#if defined(__x86_64__)
// Stores that bypass the cache need not read each line first, which halves the memory traffic.
__attribute__((target("avx2"))) inline void copy_streaming(void* target, const void* source,
                                                           size_t bytes) {
  u8* const to = static_cast<u8*>(target);
  const u8* const from = static_cast<const u8*>(source);
  size_t done = lesser<size_t>(-size_t(to) % 32, bytes);
  if (done) std::memcpy(to, from, done);
  for (; done + 32 <= bytes; done += 32)
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to + done),
                        _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + done)));
  if (done < bytes) std::memcpy(to + done, from + done, bytes - done);
}
#endif

template <class Element> class Writer {
 public:
  // With no `copy`, it writes in place.
  Writer(const Job& job, Copy copy)
      : copy_(copy),
        band_(job.channels_last ? 1 : greater(STAGE_BYTES / int(sizeof(Element)) / job.width, 1)),
        blank_(i64(job.width) * (job.channels_last ? job.channels : band_)),
        stage_(blank_.size()) {
    if (job.channels_last)
      for (size_t i = 0; i < blank_.size(); ++i) blank_[i] = background(job, i % job.channels);
  }

  BEV_FN void write(const Job& job, int sample, Planes& planes) {
    if (job.channels_last) return write_channels_last(job, sample, planes);
    planes.for_each_plane([&](auto& plane) {
      for (int d = 0; d < job.channel[plane.channel].depth; ++d)
        if (job.channel[plane.channel].imagery) write_imagery(job, sample, plane, d);
        else write_channel(job, sample, plane, d);
    });
  }

 private:
  static constexpr int STAGE_BYTES = 4096, BLOCK = 8;

  static Element background(const Job& job, int channel) {
    return Element(job.levels[channel * 256 + job.channel[channel].background]);
  }

  // Converts the blocks of a row that are not all background. `step` is the output's pixel stride.
  template <class Pixel>
  static BEV_FN void patch(const Job& job, Plane<Pixel>& plane, int d, int y, Element* to,
                           int step) {
    const Pixel* const row = plane.row(y);
    const u32* const level = job.levels + (plane.channel + d) * 256;
    const u64 blank = plane.background * (~0ULL / Pixel(~0u));
    const int width = job.width, shift = sizeof(Pixel) == 1 ? 0 : 8 * d;
    if (sizeof(Element) == 1 && step == 1) {  // bytes have no mean or std, and copy fast
      for (int x = 0; x < width; ++x) to[x] = Element(row[x] >> shift);
      return;
    }
    for (int x = 0; x < width; x += BLOCK) {
      u64 words[sizeof(Pixel)], differs = 0;
      std::memcpy(words, row + x, sizeof words);
      for (u64 word : words) differs |= word ^ blank;
      if (!differs) continue;
      const auto convert = [&](int i) { to[i * step] = Element(level[row[i] >> shift & 255]); };
      if (x + BLOCK <= width)
        for (int i = 0; i < BLOCK; ++i) convert(x + i);
      else
        for (int i = x; i < width; ++i) convert(i);
    }
  }

  template <class Pixel>
  BEV_FN void write_channel(const Job& job, int sample, Plane<Pixel>& plane, int d) {
    const Element blank = background(job, plane.channel + d);
    std::fill(blank_.begin(), blank_.end(), blank);
    for (int top = 0; top < job.height; top += band_) {
      const int rows = lesser(band_, job.height - top);
      Element* const out = output(job, sample, plane.channel + d, top);
      bool is_blank = true;
      for (int y = 0; y < rows; ++y) is_blank &= !plane.is_dirty(top + y);
      if (copy_ && is_blank) {
        copy_(out, blank_.data(), rows * job.width * sizeof(Element));
        continue;
      }
      Element* const to = copy_ ? stage_.data() : out;
      std::fill_n(to, rows * job.width, blank);
      for (int y = 0; y < rows; ++y)
        if (plane.is_dirty(top + y)) patch(job, plane, d, top + y, to + y * job.width, 1);
      if (copy_) copy_(out, to, rows * job.width * sizeof(Element));
    }
  }

  // Imagery has no background to skip.
  template <class Pixel>
  BEV_FN void write_imagery(const Job& job, int sample, Plane<Pixel>& plane, int d) {
    const u32* const level = job.levels + (plane.channel + d) * 256;
    for (int y = 0; y < job.height; ++y) {
      const u8* const bytes = reinterpret_cast<const u8*>(plane.row(y)) + d;
      Element* const out = output(job, sample, plane.channel + d, y);
      Element* const to = copy_ ? stage_.data() : out;
#pragma GCC unroll 8
      for (int x = 0; x < job.width; ++x) to[x] = Element(level[bytes[x * sizeof(Pixel)]]);
      if (copy_) copy_(out, to, job.width * sizeof(Element));
    }
  }

  BEV_FN void write_channels_last(const Job& job, int sample, Planes& planes) {
    for (int y = 0; y < job.height; ++y) {
      Element* const out = output(job, sample, 0, y);
      Element* const to = copy_ ? stage_.data() : out;
      std::copy(blank_.begin(), blank_.end(), to);
      planes.for_each_plane([&](auto& plane) {
        if (!plane.is_dirty(y)) return;
        for (int d = 0; d < job.channel[plane.channel].depth; ++d)
          patch(job, plane, d, y, to + plane.channel + d, job.channels);
      });
      if (copy_) copy_(out, to, stage_.size() * sizeof(Element));
    }
  }

  static Element* output(const Job& job, int sample, int channel, int y) {
    return static_cast<Element*>(job.out) + element_index(job, sample, channel, y, 0);
  }

  const Copy copy_;
  const int band_;  // rows staged at a time
  std::vector<Element> blank_, stage_;
};

}  // namespace bev
