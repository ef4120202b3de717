#include <array>
#include <filesystem>

#include "src/formats/folder.hpp"
#include "src/formats/text.hpp"
#include "src/formats/tiff/imagej_description.hpp"
#include "src/formats/tiff/ome_xml.hpp"
#include "src/verify/random.hpp"
#include "tests/fuzz/properties.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

namespace rldecon::io {
namespace {

/// One to three small edits, among them the numbers at which arithmetic goes wrong.
std::string mutated(std::string text, verify::Random& random) {
  const std::array<std::string, 8> numbers{
      "0", "-1", "16777217", "4294967296", "9223372036854775807", "1e999", "nan", ""};
  for (Index edits = 1 + random.below(3); edits > 0 && !text.empty(); --edits) {
    const Index place = random.below(std::ssize(text));
    const std::size_t digit = text.find_first_of("0123456789", place);
    switch (random.below(4)) {
      case 0:
        text[place] = static_cast<char>(random.bits());
        break;
      case 1:
        text.erase(place, random.below(12));
        break;
      case 2:
        text.insert(place, text.substr(random.below(std::ssize(text)), 20));
        break;
      default:
        if (digit != std::string::npos)
          text.replace(digit, 1, numbers.at(random.below(numbers.size())));
    }
  }
  return text;
}

void check_mutations(const std::string& parser, bool (*check)(std::string_view)) {
  constexpr int kTrials = 2000;
  for (const auto& entry : std::filesystem::directory_iterator(RLDECON_FUZZ_SEEDS "/" + parser)) {
    const std::string seed = test::file_contents(entry);
    CAPTURE(entry.path());
    REQUIRE(check(seed));
    verify::Random random{seed.size()};
    int accepted = 0;
    for (int trial = 0; trial < kTrials; ++trial) {
      const std::string text = mutated(seed, random);
      CAPTURE(text);
      REQUIRE_NOTHROW(accepted += static_cast<int>(check(text)));
    }
    // The properties were tried on both outcomes.
    CHECK(accepted > kTrials / 50);
    CHECK(accepted < kTrials - kTrials / 50);
  }
}

TEST_CASE("a damaged ImageJ description is refused or within the limits") {
  check_mutations("imagej", fuzz::check_imagej);
}
TEST_CASE("a damaged OME description is refused or within the limits") {
  check_mutations("ome", fuzz::check_ome);
}
TEST_CASE("a damaged NDTiff index is refused or gives each plane an image") {
  check_mutations("ndtiff", fuzz::check_ndtiff);
}
TEST_CASE("a damaged .npy header is refused or reads back as itself") {
  check_mutations("npy", fuzz::check_npy);
}

TEST_CASE("descriptions give back any dimensions, voxel size and text") {
  verify::Random random{1};
  for (int trial = 0; trial < 200; ++trial) {
    const auto size = [&] { return 1 + random.below(40); };
    const Dimensions dimensions{size(), size(), {size(), size(), size()}};
    Provenance provenance{
        .parameters = R"({"psf":"a\nslices=9 </OME>&.tif"})",
        .voxel_size = {random.uniform(0.01, 9), random.uniform(0.01, 9), random.uniform(0.01, 9)},
        .frame_interval = random.uniform(1e-5, 9),
        .missing = {{size(), size()}}};
    for (int i = 0; i < 20; ++i) provenance.fingerprint += static_cast<char>(random.below(128));

    const auto imagej =
        tiff::parse_imagej_description(tiff::format_imagej_description(dimensions, provenance))
            .value();
    REQUIRE(imagej.axes == std::vector<Axis>{{'T', dimensions.frames},
                                             {'Z', dimensions.volume.depth},
                                             {'C', dimensions.channels}});
    REQUIRE(imagej.spacing == provenance.voxel_size.z);
    REQUIRE(imagej.frame_interval == provenance.frame_interval);
    REQUIRE(imagej.provenance.value().fingerprint == provenance.fingerprint);

    const auto ome = tiff::parse_ome_xml(tiff::format_ome_xml(dimensions, {}, provenance))
                         .value()
                         .images.at(0)
                         .info;
    REQUIRE(ome.axes == std::vector<Axis>{{'T', dimensions.frames},
                                          {'C', dimensions.channels},
                                          {'Z', dimensions.volume.depth}});
    REQUIRE(ome.voxel_size.y == provenance.voxel_size.y);
    REQUIRE(ome.frame_interval == provenance.frame_interval);
    REQUIRE(to_json(ome.provenance.value()) == to_json(provenance));
  }
}

TEST_CASE("a record with deeply nested parameters does not overflow the stack") {
  const std::string nested = std::string(200000, '[') + std::string(200000, ']');
  CHECK(parse_provenance(to_json({.parameters = "{\"a\":" + nested + "}"})).has_value());
}

TEST_CASE("names are ordered as people count") {
  const std::vector<std::string> names{"",
                                       "01",
                                       "1",
                                       "a",
                                       "F1.tif",
                                       "f2.tif",
                                       "f2b.tif",
                                       "f010.tif",
                                       "F11.tif",
                                       "f99999999999999999999998.tif",
                                       "f99999999999999999999999.tif",
                                       "g0"};
  for (std::size_t i = 0; i < names.size(); ++i) {
    for (std::size_t j = 0; j < names.size(); ++j) {
      CAPTURE(names[i], names[j]);
      CHECK(natural_less(names[i], names[j]) == (i < j));
    }
  }
}

TEST_CASE("lengths are converted only from units of length") {
  CHECK(to_micrometres(250, "nm") == 0.25);
  CHECK(to_micrometres(2, "µm") == 2);
  CHECK(to_micrometres(2, "\\u00B5m") == 2);
  CHECK_FALSE(to_micrometres(2, "pixel"));
  CHECK_FALSE(to_micrometres(0, "um"));
}

}  // namespace
}  // namespace rldecon::io
