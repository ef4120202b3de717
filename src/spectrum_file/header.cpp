#include "src/spectrum_file/header.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <sstream>

#include "rldecon/names.hpp"
#include "rldecon/version.hpp"
#include "src/formats/text.hpp"

namespace rldecon::spectrum_file {
namespace {

constexpr const char* kFormatMark = "rldecon-spectrum";
/// Far more depths than a PSF has. It bounds what a damaged length can make us allocate.
constexpr hsize_t kMostKernels = hsize_t{1} << 20;

/// The header as it is stored, which is what its checksum covers.
struct Fields {
  std::map<std::string, std::string> texts{
      {"convention", {}}, {"model", {}},      {"normalize", {}},       {"psf_background", {}},
      {"psf_hash", {}},   {"psf_origin", {}}, {"rldecon_version", {}}, {"warnings", {}}};
  std::map<std::string, std::vector<std::int64_t>> triples{
      {"grid", {}}, {"origin", {}}, {"psf_shape", {}}};
  std::vector<double> voxel_size;
  std::vector<std::uint64_t> checksums;
  std::vector<double> kernel_sums;
  std::vector<std::int64_t> planes;

  [[nodiscard]] std::string checksum() const {
    std::string bytes;
    const auto append = [&](const auto& numbers) {
      bytes.append(reinterpret_cast<const char*>(numbers.data()), std::span(numbers).size_bytes());
    };
    for (const auto& [key, text] : texts) bytes += text + '\0';
    for (const auto& [key, triple] : triples) append(triple);
    append(voxel_size);
    append(checksums);
    append(kernel_sums);
    append(planes);
    return io::hash128(bytes);
  }
};

std::string shortest_text(float value) {
  std::array<char, 32> digits{};  // the longest float takes 15
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

std::string background_word(const PsfOptions& options) {
  const auto* level = std::get_if<float>(&options.background);
  if (level == nullptr)
    return std::holds_alternative<Automatic>(options.background) ? "auto" : "none";
  return shortest_text(*level);
}

std::string origin_word(const PsfOptions& options) {
  if (std::holds_alternative<Point>(options.origin)) return "given";
  return std::holds_alternative<Automatic>(options.origin) ? "auto" : "default";
}

Fields fields_of(const Header& header) {
  const StoredSpectrum& stored = header.spectrum;
  const SpectrumSource& source = stored.source;
  const auto triple = [](Shape shape) {
    return std::vector<std::int64_t>{shape.depth, shape.height, shape.width};
  };
  Fields fields;
  fields.texts["convention"] = to_string(source.options.convention);
  fields.texts["model"] = to_string(source.options.model);
  fields.texts["normalize"] = to_string(source.options.normalize);
  fields.texts["psf_background"] = background_word(source.options);
  fields.texts["psf_hash"] = stored.psf_hash;
  fields.texts["psf_origin"] = origin_word(source.options);
  fields.texts["rldecon_version"] = version();
  for (const std::string& warning : stored.warnings) fields.texts["warnings"] += warning + "\n";
  fields.triples["grid"] = triple(source.grid);
  fields.triples["origin"] = {source.origin.z, source.origin.y, source.origin.x};
  fields.triples["psf_shape"] = triple(source.psf_shape);
  const io::VoxelSize& size = stored.voxel_size;
  fields.voxel_size = {size.z.value_or(0), size.y.value_or(0), size.x.value_or(0)};
  fields.checksums = header.checksums;
  fields.kernel_sums = source.kernel_sums;
  fields.planes = source.options.planes;
  return fields;
}

PsfOptions options_of(const Fields& fields, Point origin) {
  PsfOptions options{.model = parse_choice<Model>(fields.texts.at("model")),
                     .convention = parse_choice<Convention>(fields.texts.at("convention")),
                     .normalize = parse_choice<Normalize>(fields.texts.at("normalize")),
                     .planes = fields.planes};
  const std::string& background = fields.texts.at("psf_background");
  if (background == "auto") {
    options.background = Automatic{};
  } else if (background != "none") {
    options.background = io::parse_number<float>(background).value_or(0);
  }
  if (fields.texts.at("psf_origin") == "auto") options.origin = Automatic{};
  if (fields.texts.at("psf_origin") == "given") options.origin = origin;
  return options;
}

Header header_of(const Fields& fields, const std::string& name) {
  const auto shape = [&](const char* key) {
    const std::vector<std::int64_t>& sides = fields.triples.at(key);
    return Shape{sides[0], sides[1], sides[2]};
  };
  const auto known = [&](int axis) { return io::to_micrometres(fields.voxel_size[axis]); };
  const std::vector<std::int64_t>& at = fields.triples.at("origin");
  const Point origin{at[0], at[1], at[2]};
  StoredSpectrum stored{.source = {.options = options_of(fields, origin),
                                   .psf_shape = shape("psf_shape"),
                                   .origin = origin,
                                   .grid = shape("grid"),
                                   .kernel_sums = fields.kernel_sums,
                                   .name = name},
                        .psf_hash = fields.texts.at("psf_hash"),
                        .voxel_size = {known(0), known(1), known(2)}};
  std::istringstream lines(fields.texts.at("warnings"));
  for (std::string line; std::getline(lines, line);) stored.warnings.push_back(line);
  return {stored, fields.checksums};
}

/// Of fixed length. Variable-length text lives in a heap that HDF5 does not checksum, and damage
/// there can crash it.
void write_fixed_text(const hdf5::File& file, const char* key, const std::string& text) {
  const hdf5::Handle type = file.own(H5Tcopy(H5T_C_S1));
  file.check(H5Tset_size(type, text.size() + 1));
  file.check(H5Tset_cset(type, H5T_CSET_UTF8));
  file.write_attribute(file, key, type, std::nullopt, text.c_str());
}

template <class Number>
void write_list(const hdf5::File& file, const char* key, hid_t type,
                const std::vector<Number>& list) {
  const hsize_t count = list.size();
  const hdf5::Handle space = file.own(H5Screate_simple(1, &count, nullptr));
  const hdf5::Handle dataset =
      file.own(H5Dcreate2(file, key, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
  if (count > 0) file.check(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, list.data()));
}

template <class Number>
std::vector<Number> read_list(const hdf5::File& file, const char* key, hid_t type) {
  const hdf5::Handle dataset = file.own(H5Dopen2(file, key, H5P_DEFAULT));
  const std::vector<hsize_t> shape = file.shape_of(dataset);
  if (shape.size() != 1 || shape[0] > kMostKernels) {
    throw_damaged(file.name(), std::string(key) + " has the wrong shape");
  }
  std::vector<Number> list(shape[0]);
  if (shape[0] > 0) file.check(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, list.data()));
  return list;
}

std::vector<double> read_triple(const hdf5::File& file, const std::string& key) {
  // So that it converts to a whole number.
  const auto is_small = [](double value) { return std::abs(value) < 1e15; };
  std::vector<double> numbers = file.number_attribute(file, key.c_str());
  if (numbers.size() != 3 || !std::ranges::all_of(numbers, is_small)) {
    throw_damaged(file.name(), key + " is not three numbers");
  }
  return numbers;
}

void require_known_format(const hdf5::File& file) {
  if (file.text_attribute(file, "format") != kFormatMark) {
    throw InputError(file.name() + ": not a spectrum file. Make one with 'rldecon spectrum'.");
  }
  if (file.number_attribute(file, "format_version") != std::vector<double>{kFormatVersion}) {
    throw InputError(file.name() + ": its format version is not " + std::to_string(kFormatVersion) +
                     ", the one that this rldecon reads. Update rldecon, or make the file again.");
  }
}

}  // namespace

void throw_damaged(const std::string& name, const std::string& what) {
  throw InputError(name + ": damaged: " + what + ". Make it again with 'rldecon spectrum'.");
}

bool is_spectrum_file(const std::string& input) {
  if (!hdf5::is_hdf5(input)) return false;
  const hdf5::Lock lock;
  const hdf5::File file = hdf5::File::open(input);
  return file.text_attribute(file, "format") == kFormatMark;
}

std::string spell_out(const PsfOptions& options) {
  std::string text = to_string(options.model) + " " + to_string(options.convention) + " " +
                     to_string(options.normalize) + " " + background_word(options) + " " +
                     origin_word(options);
  if (const auto* at = std::get_if<Point>(&options.origin)) {
    text += to_string(Shape{at->z, at->y, at->x});
  }
  if (options.trim != 0) text += " trim " + shortest_text(options.trim);
  for (const Index plane : options.planes) text += " " + std::to_string(plane);
  return text;
}

void write_header(const hdf5::File& file, const Header& header) {
  const Fields fields = fields_of(header);
  write_fixed_text(file, "format", kFormatMark);
  file.write_attribute(file, "format_version", H5T_NATIVE_INT64, std::nullopt, &kFormatVersion);
  for (const auto& [key, text] : fields.texts) write_fixed_text(file, key.c_str(), text);
  for (const auto& [key, triple] : fields.triples) {
    file.write_attribute(file, key.c_str(), H5T_NATIVE_INT64, triple.size(), triple.data());
  }
  file.write_attribute(file, "voxel_size_um", fields.voxel_size);
  // It only tells how the kernels were made, so a reader that does not know it loses nothing.
  if (const float trim = header.spectrum.source.options.trim; trim != 0) {
    file.write_attribute(file, "psf_trim", std::vector<double>{trim});
  }
  write_list(file, "checksums", H5T_NATIVE_UINT64, fields.checksums);
  write_list(file, "kernel_sums", H5T_NATIVE_DOUBLE, fields.kernel_sums);
  write_list(file, "planes", H5T_NATIVE_INT64, fields.planes);
  write_fixed_text(file, "header_checksum", fields.checksum());
}

Header read_header(const hdf5::File& file) {
  require_known_format(file);
  Fields fields;
  for (auto& [key, text] : fields.texts) text = file.text_attribute(file, key.c_str());
  for (auto& [key, triple] : fields.triples) {
    const std::vector<double> numbers = read_triple(file, key);
    triple.assign(numbers.begin(), numbers.end());
  }
  fields.voxel_size = read_triple(file, "voxel_size_um");
  fields.checksums = read_list<std::uint64_t>(file, "checksums", H5T_NATIVE_UINT64);
  fields.kernel_sums = read_list<double>(file, "kernel_sums", H5T_NATIVE_DOUBLE);
  fields.planes = read_list<std::int64_t>(file, "planes", H5T_NATIVE_INT64);
  if (file.text_attribute(file, "header_checksum") != fields.checksum() ||
      fields.checksums.size() != fields.kernel_sums.size()) {
    throw_damaged(file.name(), "its header does not match its checksum");
  }
  Header header = header_of(fields, file.name());
  if (const auto trim = file.number_attribute(file, "psf_trim"); trim.size() == 1) {
    header.spectrum.source.options.trim = static_cast<float>(trim.front());
  }
  return header;
}

}  // namespace rldecon::spectrum_file
