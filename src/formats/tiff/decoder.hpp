#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "src/formats/tiff/page.hpp"

namespace rldecon::io::tiff {

/// Decompresses the chunks of one page with libtiff. The file and the page must outlive it.
class Decoder {
 public:
  /// Throws Malformed if libtiff lacks the codec or reads the page's geometry differently.
  Decoder(const TiffFile& file, const Page& page);
  ~Decoder();

  /// Fills `rows` with the first rows of a chunk, in this machine's byte order.
  void decode(Index chunk, std::span<std::byte> rows);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rldecon::io::tiff
