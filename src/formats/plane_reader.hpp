#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "src/base/host_memory.hpp"
#include "src/formats/dataset.hpp"
#include "src/formats/file.hpp"
#include "src/formats/limits.hpp"

// What a file format implements, and the pieces that formats share.
namespace rldecon::io {

class PlaneReader {
 public:
  virtual ~PlaneReader() = default;
  /// The arguments are in range, and calls do not overlap. Throws Malformed or InputError.
  virtual void read(Index plane, Window window, const Samples& samples) = 0;
  /// False if all of the window lies in parts that the file lacks, and reads as a fill value.
  virtual bool is_stored(Index /*plane*/, Window /*window*/) { return true; }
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

/// Uncompressed rows of whole-byte samples, one after another in a file or in memory.
struct RawRows {
  std::uint64_t offset = 0;
  Index width = 0;
  SampleType type;
  std::endian order = std::endian::native;
  /// A pixel holds this many samples, of which `sample` is wanted.
  Index interleaved = 1;
  Index sample = 0;
};

void read_raw_window(const File& file, const RawRows& rows, Window window, const Samples& samples);
void read_raw_window(const std::byte* memory, const RawRows& rows, Window window,
                     const Samples& samples);

/// Serves planes of `height` rows that follow each other in `Source`: a File, or an address.
template <class Source>
class RawReader final : public PlaneReader {
 public:
  RawReader(Source source, const RawRows& rows, Index height)
      : source_(std::move(source)), rows_(rows), height_(height) {}

  void read(Index plane, Window window, const Samples& samples) override {
    window.top += plane * height_;
    read_raw_window(source_, rows_, window, samples);
  }

 private:
  Source source_;
  RawRows rows_;
  Index height_;
};

/// Serves planes from a block of them, for a source that has to be read from its start each time.
class BlockReader : public PlaneReader {
 public:
  BlockReader(Shape shape, SampleType type) : shape_(shape), type_(type) {}
  void read(Index plane, Window window, const Samples& samples) final;

 protected:
  /// Gives the size of a block, which is a whole plane even if `bytes` is less.
  std::size_t limit_block(std::size_t bytes);

 private:
  /// Fills `block` with `count` samples from the source's sample `first` on.
  virtual void load(Index first, Index count, std::byte* block) = 0;

  Shape shape_;
  SampleType type_;
  Index block_planes_ = 1;
  Index first_plane_ = -1;
  HostMemory<std::byte> block_;
};

/// The axes of an array whose last two are Y and X. The others take their letters from `labels` if
/// that fits, and are Q otherwise. Throws Malformed if the array is no image or over the limits.
std::vector<Axis> label_axes(const std::vector<Index>& shape, std::string_view labels = {});

/// A letter for each label, such as "t", "Channels" or "depth (um)". It is Q for an unknown one.
std::string letters_of_labels(const std::vector<std::string>& labels);

/// Sets `axes` and `stated_axes` for an array whose planes are its last two axes. `letters` has
/// one for each axis, in any order, or is empty. Throws as label_axes does.
void set_axes(DatasetInfo& info, const std::vector<Index>& shape, const std::string& letters);

/// DatasetInfo::images for a file that counts them from 0. It is empty for one.
std::vector<std::string> numbered_images(Index count);

using ReaderOpener = std::function<std::unique_ptr<PlaneReader>()>;

/// Serves `parts`, each of `planes` planes, one after another. One is open at a time.
std::unique_ptr<PlaneReader> concatenated(std::vector<ReaderOpener> parts, Index planes);

/// Serves `source`, an array of `shape`, with its axis order[i] as axis i. It holds a block of
/// planes, and makes a pass over the source for each block.
std::unique_ptr<PlaneReader> transposed(std::unique_ptr<PlaneReader> source,
                                        const std::vector<Index>& shape,
                                        const std::vector<std::size_t>& order);

}  // namespace rldecon::io
