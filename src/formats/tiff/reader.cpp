#include <algorithm>
#include <cmath>

#include "src/formats/plane_reader.hpp"
#include "src/formats/text.hpp"
#include "src/formats/tiff/micromanager_acquisition.hpp"
#include "src/formats/tiff/series.hpp"

namespace rldecon::io {
namespace tiff {
namespace {

bool is_packed(SampleType type) { return type.bits != static_cast<int>(8 * type.bytes()); }

/// Packed integers run from the highest bit of each byte down, whatever the file's byte order.
void unpack_row(const std::byte* row, SampleType type, Index first, Index stride,
                const Samples& samples) {
  const std::int64_t range = std::int64_t{1} << type.bits;
  const bool is_signed = type.kind == SampleType::Kind::signed_integer;
  samples.visit([&](auto span) {
    Index start = first * type.bits;
    for (auto& sample : span) {
      const Index end = start + type.bits;
      std::int64_t value = 0;
      for (Index byte = start / 8; byte < (end + 7) / 8; ++byte)
        value = value * 256 + std::to_integer<int>(row[byte]);
      value = (value >> (-end & 7)) & (range - 1);
      if (is_signed && value >= range / 2) value -= range;
      sample = static_cast<std::remove_reference_t<decltype(sample)>>(value);
      start += stride * type.bits;
    }
  });
}

class TiffReader final : public PlaneReader {
 public:
  explicit TiffReader(const Series& series)
      : files_(series.info.files), pages_(series.pages), kind_(series.kind) {
    const auto first = std::ranges::find_if(pages_, &PageAddress::directory);
    if (first == pages_.end()) throw Malformed("none of its planes was recorded");
    // One whole page shows that the file holds planes of the size that it claims.
    if (!open_whole(first - pages_.begin()))
      throw Malformed("the TIFF is unfinished: a strip or tile was never written");
    if (!page_.raw) probe();
  }

  void read(Index plane, Window window, const Samples& samples) override {
    if (!open_whole(plane / kind_.samples))
      return samples.visit([](auto span) { std::ranges::fill(span, NAN); });
    const Index sample = plane % kind_.samples;
    const Index bottom = window.top + window.height;
    const Index right = window.left + window.width;
    for (Index row = window.top / page_.chunk_height; row * page_.chunk_height < bottom; ++row) {
      for (Index column = window.left / page_.chunk_width; column * page_.chunk_width < right;
           ++column) {
        const Index chunk =
            ((kind_.planar ? sample : 0) * page_.chunks_down() + row) * page_.chunks_across() +
            column;
        const Index chunk_top = row * page_.chunk_height;
        const Index chunk_left = column * page_.chunk_width;
        const Index top = std::max(window.top, chunk_top);
        const Index left = std::max(window.left, chunk_left);
        const Window part{top - chunk_top, left - chunk_left,
                          std::min(bottom, chunk_top + page_.chunk_height) - top,
                          std::min(right, chunk_left + page_.chunk_width) - left};
        const Index first = (top - window.top) * window.width + left - window.left;
        read_chunk(chunk, kind_.planar ? 0 : sample, part,
                   samples.part(first, (part.height - 1) * window.width + part.width),
                   window.width);
      }
    }
  }

  /// There is no fill value that could stand for such a plane.
  bool is_stored(Index plane, Window /*window*/) override {
    if (open_whole(plane / kind_.samples)) return true;
    throw Malformed(
        "a plane was never stored: the acquisition stopped early or skipped it. If other channels "
        "are whole, pick one with --channel");
  }

  /// A strip or a tile is held as stored and as decoded.
  std::size_t limit_buffers(ReadLimits /*limits*/) override {
    return page_.decoded_bytes(0) + (page_.raw ? 0 : std::ranges::max(page_.stored_bytes));
  }

 private:
  /// Opens a page, and gives false if the file lacks it or a part of it.
  bool open_whole(Index index) {
    if (pages_[index].directory == 0) return false;
    if (index == page_index_) return !page_.is_unfinished;
    page_index_ = chunk_index_ = -1;
    decoder_ = nullptr;
    const PageAddress& address = pages_[index];
    // One file at a time, so that a set of any length takes one descriptor.
    const std::filesystem::path& path = files_[address.file];
    if (!file_ || file_->name() != path.native()) file_ = std::make_unique<TiffFile>(path);
    page_ = read_page(*file_, address);
    if (page_.kind != kind_) throw Malformed("the file changed while it was being read");
    if (!page_.raw && !page_.is_unfinished) decoder_ = open_decoder(*file_, page_);
    page_index_ = index;
    return !page_.is_unfinished;
  }

  /// Decodes the start of a large page, so that a header that overstates what its compressed data
  /// hold is refused before anybody allocates for it.
  void probe() {
    constexpr Index kLargeBytes = 32 << 20;
    const Index samples = kind_.height * kind_.width * kind_.samples;
    if (samples * static_cast<Index>(kind_.type.bytes()) <= kLargeBytes) return;
    const Index rows = std::max<Index>(1, kLargeBytes / page_.row_bytes());
    std::vector<std::byte> start(std::min(page_.decoded_bytes(0), rows * page_.row_bytes()));
    decoder_(0, start);
  }

  /// Copies `part` of a chunk to rows that lie `pitch` apart in `samples`.
  void read_chunk(Index chunk, Index sample, Window part, const Samples& samples, Index pitch) {
    const SampleType type = kind_.type;
    const Index stride = page_.interleaved();
    const std::endian order = page_.raw ? file_->order() : std::endian::native;
    if (page_.raw && !is_packed(type) && part.width == pitch) {
      return read_raw_window(*file_,
                             {page_.offsets[chunk], page_.chunk_width, type, order, stride, sample},
                             part, samples);
    }
    load_chunk(chunk);
    for (Index y = 0; y < part.height; ++y) {
      const std::byte* row = chunk_.get() + (part.top + y) * page_.row_bytes();
      const Index first = part.left * stride + sample;
      const Samples line = samples.part(y * pitch, part.width);
      if (is_packed(type)) {
        unpack_row(row, type, first, stride, line);
      } else {
        line.convert(row + first * type.bytes(), type, order, stride);
      }
    }
  }

  void load_chunk(Index chunk) {
    if (chunk == chunk_index_) return;
    chunk_index_ = -1;
    const auto bytes = static_cast<std::size_t>(page_.decoded_bytes(chunk));
    if (bytes > chunk_capacity_) {
      chunk_ = allocate_zeroed<std::byte>(bytes);
      chunk_capacity_ = bytes;
    }
    if (page_.raw) {
      file_->read(page_.offsets[chunk], {chunk_.get(), bytes});
    } else {
      decoder_(chunk, {chunk_.get(), bytes});
    }
    chunk_index_ = chunk;
  }

  std::vector<std::filesystem::path> files_;
  std::vector<PageAddress> pages_;
  PageKind kind_;

  // The file, page and chunk that were read last.
  std::unique_ptr<TiffFile> file_;
  Page page_;
  Index page_index_ = -1;
  Decoder decoder_;
  HostMemory<std::byte> chunk_;
  std::size_t chunk_capacity_ = 0;
  Index chunk_index_ = -1;
};

Series recognise_series(const Source& source) {
  // A Micro-Manager file is an OME-TIFF and an ImageJ file too, so the order matters.
  for (const auto recognise : {micromanager_series, ndtiff_series, ome_series, imagej_series,
                               lsm_series, stk_series, scanimage_series, tifffile_series}) {
    if (std::optional<Series> series = recognise(source)) return std::move(*series);
  }
  Series series = page_series(source);
  add_metaseries_calibration(source.description, series.info);
  return series;
}

/// Keeps the pages of one stage position.
void pick_position(Index position, Series& series) {
  std::vector<Axis>& axes = series.info.axes;
  const auto axis = std::ranges::find(axes, 'R', &Axis::name);
  const Index stride = pages_per_step(series.info, 'R');
  std::vector<PageAddress> kept;
  for (Index i = 0; i < std::ssize(series.pages); ++i) {
    if (i / stride % axis->size == position) kept.push_back(series.pages[i]);
  }
  series.pages = std::move(kept);
  axes.erase(axis);
}

}  // namespace
}  // namespace tiff

OpenedInput open_tiff(const InputPath& input) {
  const bool just_pages = input.member == "pages";
  const std::optional<Index> image = parse_number<Index>(input.member);
  if (!input.member.empty() && !just_pages && image.value_or(-1) < 0) {
    throw Malformed("after a TIFF's name, a colon takes the number of an image, or 'pages'");
  }
  const tiff::Source source(input.file, image);
  tiff::Series series = just_pages ? page_series(source) : tiff::recognise_series(source);
  const bool has_positions = series.info.has_axis('R');
  check_image_number(source, has_positions ? series.info.size_of('R') : series.images);
  if (!image && has_positions) series.info.images = numbered_images(series.info.size_of('R'));
  if (image && has_positions) tiff::pick_position(*image, series);
  if (source.first.find(tiff::Tag::micromanager_metadata) != nullptr)
    add_micromanager_position(series);
  add_photometric_notes(source, series);

  auto reader = std::make_unique<tiff::TiffReader>(series);
  const tiff::PageKind& kind = series.kind;
  DatasetInfo& info = series.info;
  info.type = kind.type;
  info.axes.insert(info.axes.end(), {{'Y', kind.height}, {'X', kind.width}});
  info.axes.insert(info.axes.end() - (kind.planar ? 2 : 0), {series.sample_axis, kind.samples});
  return {std::move(info), std::move(reader)};
}

}  // namespace rldecon::io
