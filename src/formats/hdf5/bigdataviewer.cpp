#include <algorithm>
#include <array>
#include <pugixml.hpp>
#include <sstream>

#include "src/formats/hdf5/layouts.hpp"
#include "src/formats/text.hpp"

// BigDataViewer and BigStitcher: a stack is /t00000/s00/0/cells, for a time point, a setup and a
// level. An XML file says which channel, tile, angle and illumination each setup is.
namespace rldecon::io {
namespace {

pugi::xml_node load_spim_data(const std::filesystem::path& xml, pugi::xml_document& document) {
  const File file = File::open(xml);
  const std::string text = file.read_text(0, std::min(file.size(), kMaxDescriptionBytes));
  const pugi::xml_parse_result result = document.load_buffer(text.data(), text.size());
  if (!result && text.find("<SpimData") != std::string::npos) {
    throw Malformed(xml.filename().string() + " is truncated or damaged: " + result.description());
  }
  return document.child("SpimData");
}

/// The ViewSetup elements, by their numbers.
std::map<Index, pugi::xml_node> described_setups(pugi::xml_node spim_data) {
  std::map<Index, pugi::xml_node> setups;
  for (const pugi::xml_node setup :
       spim_data.child("SequenceDescription").child("ViewSetups").children("ViewSetup")) {
    if (const auto id = parse_number<Index>(setup.child_value("id"))) setups[*id] = setup;
  }
  return setups;
}

/// All that tells a setup from the others but its channel: "tile 1 angle 0".
std::string view_of(pugi::xml_node setup) {
  std::string view;
  // The oldest files have these in the setup itself.
  const pugi::xml_node attributes = setup.child("attributes") ? setup.child("attributes") : setup;
  for (const char* key : {"tile", "angle", "illumination"}) {
    const std::string_view value = trim(attributes.child_value(key));
    if (!value.empty()) view += fmt::format("{}{} {}", view.empty() ? "" : " ", key, value);
  }
  return view;
}

/// How many of the setup's voxels one of `level` spans along x, y and z, or zeros if unknown.
std::array<double, 3> subsampling_of(const hdf5::File& file, const std::string& setup,
                                     hsize_t level) {
  std::array<double, 3> factors{};
  if (!file.has(setup + "/resolutions")) {
    factors.fill(level == 0 ? 1 : 0);
    return factors;
  }
  const hdf5::Handle table = file.open_object(setup + "/resolutions");
  const std::vector<hsize_t> shape = file.shape_of(table);
  if (shape.size() != 2 || shape[1] != 3 || level >= shape[0]) return factors;
  const std::array<hsize_t, 2> start{level, 0};
  const std::array<hsize_t, 2> count{1, 3};
  const hdf5::Handle row = file.own(H5Dget_space(table));
  file.check(
      H5Sselect_hyperslab(row, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr));
  file.check(H5Dread(table, H5T_NATIVE_DOUBLE, file.own(H5Screate_simple(2, count.data(), nullptr)),
                     row, H5P_DEFAULT, factors.data()));
  return factors;
}

VoxelSize setup_voxel_size(pugi::xml_node setup, const std::array<double, 3>& factors) {
  const pugi::xml_node size = setup.child("voxelSize");
  std::istringstream sides(size.child_value("size"));
  VoxelSize voxel;
  for (std::size_t axis = 0; std::optional<double> * side : {&voxel.x, &voxel.y, &voxel.z}) {
    std::string text;
    sides >> text;
    *side = to_micrometres(parse_number<double>(text).value_or(0) * factors[axis++],
                           size.child_value("unit"));
  }
  return voxel;
}

/// The setups that are the channels of the view that `member` counts, or else of the first.
std::vector<Index> choose_setups(const hdf5::File& file, const std::map<Index, std::string>& setups,
                                 std::map<Index, pugi::xml_node>& described,
                                 const std::string& member, DatasetInfo& choice) {
  std::vector<std::string> views;
  std::vector<std::vector<Index>> channels;
  for (const auto& [id, name] : setups) {
    if (member == name || member == "/" + name) return {id};
    const std::string view = view_of(described[id]);
    const std::size_t index = std::ranges::find(views, view) - views.begin();
    if (index == views.size()) {
      views.push_back(view);
      channels.emplace_back();
    }
    channels[index].push_back(id);
  }
  const auto wanted = parse_number<std::size_t>(member).value_or(SIZE_MAX);
  if (wanted < views.size()) return channels[wanted];
  for (std::size_t i = 0; i < views.size(); ++i)
    views[i] = fmt::format("{} {}", i, excerpt(views[i]));
  const std::string found = "the file holds the views " + list_some(views);
  if (!member.empty()) {
    throw Malformed("{}; pick one, as in {}:0, or one setup, as in {}:{}", found, file.name(),
                    file.name(), setups.begin()->second);
  }
  choice.images = numbered_images(std::ssize(views));
  if (views.size() > 1)
    choice.notes = {found + "; reading the first. Name another as in " + file.name() + ":1"};
  return channels.front();
}

/// Java has no unsigned types, so counts are stored as signed unless the setup's type says more.
void restore_unsigned(Hdf5Array& array, const std::string& path) {
  const hdf5::File& file = *array.file;
  const std::string setup = std::filesystem::path(path).parent_path().parent_path().filename();
  const std::string stated =
      file.has(setup) ? file.text_attribute(file.open_object(setup), "dataType") : "";
  if (array.type.kind == SampleType::Kind::signed_integer &&
      (stated.empty() ? "uint16" : stated) == "u" + to_string(array.type)) {
    array.type.kind = SampleType::Kind::unsigned_integer;
  }
}

}  // namespace

std::optional<OpenedInput> open_bigdataviewer(const Hdf5FilePointer& file,
                                              const std::string& member,
                                              std::filesystem::path xml) {
  const std::map<Index, std::string> times = numbered_links(*file, "/", "t");
  std::map<Index, std::string> setups;
  for (const auto& [time, name] : times) {
    for (const auto& [id, setup] : numbered_links(*file, name, "s")) {
      if (!setups.contains(id) && file->has(name + "/" + setup + "/0/cells")) setups[id] = setup;
    }
  }
  const bool names_cells = member.ends_with("/cells");
  if (setups.empty() || (!names_cells && !member.empty() && file->has(member) &&
                         H5Iget_type(file->open_object(member)) == H5I_DATASET)) {
    return std::nullopt;
  }

  if (xml.empty()) xml = std::filesystem::path(file->name()).replace_extension(".xml");
  pugi::xml_document document;
  std::map<Index, pugi::xml_node> described;
  if (std::error_code ignored; std::filesystem::exists(xml, ignored)) {
    described = described_setups(load_spim_data(xml, document));
  }
  const bool has_xml = !described.empty();

  const std::filesystem::path level = std::filesystem::path(member).parent_path();
  DatasetInfo choice;
  const std::vector<Index> chosen =
      choose_setups(*file, setups, described,
                    names_cells ? level.parent_path().filename().string() : member, choice);
  std::vector<std::string> paths;
  for (const auto& [time, name] : times) {
    for (const Index id : chosen) paths.push_back("/" + name + "/" + setups[id] + "/0/cells");
  }
  if (names_cells) paths = {member};
  OpenedInput opened = join_hdf5_stacks(file, paths, std::ssize(chosen), restore_unsigned);
  DatasetInfo& info = opened.info;
  info.format = "bigdataviewer";
  if (has_xml) info.files.push_back(xml);
  info.images = choice.images;
  info.notes.insert(info.notes.end(), choice.notes.begin(), choice.notes.end());
  const hsize_t number =
      names_cells ? parse_number<hsize_t>(level.filename().native()).value_or(SIZE_MAX) : 0;
  const VoxelSize voxel = setup_voxel_size(described[chosen.front()],
                                           subsampling_of(*file, setups[chosen.front()], number));
  if (voxel.x) info.voxel_size = voxel;
  if (chosen.size() > 1 && !has_xml) {
    info.notes.push_back(fmt::format("without {}, its {} setups are taken as channels",
                                     xml.filename().string(), chosen.size()));
  }
  return opened;
}

OpenedInput open_bigdataviewer_xml(const InputPath& input) {
  pugi::xml_document document;
  const pugi::xml_node spim_data = load_spim_data(input.file, document);
  const std::string_view name =
      trim(spim_data.child("SequenceDescription").child("ImageLoader").child_value("hdf5"));
  if (name.empty()) {
    throw Malformed(
        "of XML files, only BigDataViewer's for HDF5 can be read; name the image itself");
  }
  const hdf5::Lock lock;
  const auto file = std::make_shared<hdf5::File>(
      hdf5::File::open((input.file.parent_path() / trim(spim_data.child_value("BasePath")) / name)
                           .lexically_normal()));
  std::optional<OpenedInput> opened = open_bigdataviewer(file, input.member, input.file);
  if (!opened) throw Malformed(file->name() + " holds no such image of BigDataViewer's");
  return std::move(*opened);
}

}  // namespace rldecon::io
