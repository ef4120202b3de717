#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "src/formats/dataset.hpp"
#include "src/formats/file.hpp"

// What a file format implements, and the pieces that formats share.
namespace rldecon::io {

/// Where a reader puts what it reads: floats to compute with, or doubles for exact statistics.
class Samples {
 public:
  template <class Sample>
  Samples(std::span<Sample> samples) : samples_(samples) {}

  /// Calls `action` with the span of floats or doubles.
  template <class Action>
  decltype(auto) visit(const Action& action) const {
    return std::visit(action, samples_);
  }
  [[nodiscard]] Samples part(Index first, Index count) const;
  /// See convert_samples.
  void convert(const std::byte* stored, SampleType type, std::endian order = std::endian::native,
               std::size_t stride = 1) const;

 private:
  std::variant<std::span<float>, std::span<double>> samples_;
};

class PlaneReader {
 public:
  virtual ~PlaneReader() = default;
  /// The arguments are in range, and calls do not overlap. Throws Malformed or InputError.
  virtual void read(Index plane, Window window, const Samples& samples) = 0;
  /// Keeps what it reads ahead within `limits`. Gives the most that it will then hold, which is
  /// more if the file cannot be read in less.
  virtual std::size_t limit_buffers(ReadLimits /*limits*/) { return 0; }
};

/// A format's reading of a header, before Dataset checks and tidies it.
struct OpenedInput {
  DatasetInfo info;
  std::unique_ptr<PlaneReader> reader;
};

OpenedInput open_tiff(const InputPath& input);
OpenedInput open_hdf5(const InputPath& input);
/// `input` is the XML file of a BigDataViewer set.
OpenedInput open_bigdataviewer_xml(const InputPath& input);
OpenedInput open_mat(const InputPath& input);
OpenedInput open_npy(const InputPath& input);
OpenedInput open_png(const InputPath& input);
OpenedInput open_zarr(const InputPath& input);
/// Stacks `files` in their order.
OpenedInput open_files(const std::vector<std::filesystem::path>& files);

/// Uncompressed rows of whole-byte samples, one after another in a file.
struct RawRows {
  std::uint64_t offset = 0;
  Index width = 0;
  SampleType type;
  std::endian order = std::endian::little;
  /// A pixel holds this many samples, of which `sample` is wanted.
  Index interleaved = 1;
  Index sample = 0;
};

void read_raw_window(const File& file, const RawRows& rows, Window window, const Samples& samples);

/// The axes of an array whose last two are Y and X. The others take their letters from `labels` if
/// that fits, and are Q otherwise. Throws Malformed if the array is no image or over the limits.
std::vector<Axis> label_axes(const std::vector<Index>& shape, std::string_view labels = {});

using ReaderOpener = std::function<std::unique_ptr<PlaneReader>()>;

/// Serves `parts`, each of `planes` planes, one after another. One is open at a time.
std::unique_ptr<PlaneReader> concatenated(std::vector<ReaderOpener> parts, Index planes);

/// Serves `source`, an array of `shape`, with its axis order[i] as axis i. It holds a block of
/// planes, and makes a pass over the source for each block.
std::unique_ptr<PlaneReader> transposed(std::unique_ptr<PlaneReader> source,
                                        const std::vector<Index>& shape,
                                        const std::vector<std::size_t>& order);

}  // namespace rldecon::io
