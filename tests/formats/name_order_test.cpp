#include <fstream>
#include <sstream>

#include "src/formats/folder.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

namespace rldecon::io {
namespace {

/// `names` are in the right order, between spaces.
void check_name_order(const std::string& names, bool is_doubtful = false) {
  std::vector<std::filesystem::path> expected;
  std::istringstream words(names);
  for (std::string name; words >> name;) expected.emplace_back("day-1.5/" + name + ".tif");
  std::vector<std::filesystem::path> files(expected.rbegin(), expected.rend());
  sort_by_name(files);
  CAPTURE(names);
  CHECK(files == expected);
  CHECK(name_order_note(files).has_value() == is_doubtful);
}

TEST_CASE("signed and decimal depths sort as numbers") {
  for (const char* names :
       {"psf_z-10um psf_z-5um psf_z0um psf_z5um psf_z10um", "p-5 p+0 p+2 p+10", "p-2 p-1 p0 p1",
        "z0 z+0.25 z0.5 z1", "-1.5 -1.25 0 1.05 1.5", "z0.0 z0.25 z0.5 z0.75 z1.0", "z0,25 z0,5 z1",
        "z_-10 z_-5 z_-1", "psf-z--10 psf-z--5 psf-z-0 psf-z-5", "p1.10um p1.5um p10um",
        "t1_z-1 t1_z1 t2_z-1 t2_z1 t10_z-1", "x-1z0.25 x-1z0.5 x0z0.25", "t1-5 t1+5 t2-5",
        "a_z-1 a_z1 b-1 b-2"}) {
    check_name_order(names);
  }
}

TEST_CASE("hyphens that separate and points that count are no part of a number") {
  for (const char* names :
       {"img-1 img-2 img-10", "2023-12-31 2024-01-05 2024-01-20", "a-1-2 a-1-10 a-2-1",
        "z-0 z-1 z-2 z-10", "v1.2 v1.9 v1.11", "run1.9 run1.10 run1.11 run2.1",
        "1.2.3 1.2.10 1.11.0", "f.2 f.11", "img img1 img02 IMG3", "a--0 a--1 a--2"}) {
    check_name_order(names);
  }
}

TEST_CASE("names that could mean two orders get a note") {
  for (const char* names :
       {"z-1um z-5um z-10um", "p_-10 p_-5", "img-2 img-1 img3", "run1.12 run1.5"}) {
    check_name_order(names, /*is_doubtful=*/true);
  }
}

TEST_CASE("PNG files are listed once every other image is left out") {
  const test::ScratchFolder folder;
  for (const char* name : {"psf.tif", "a.png"}) std::ofstream(folder / name) << "pixels";
  const auto is_psf = [](const std::filesystem::path& file) { return file.stem() == "psf"; };
  CHECK(list_images(folder / "") == std::vector{folder / "psf.tif"});
  CHECK(list_images(folder / "", is_psf) == std::vector{folder / "a.png"});
}

}  // namespace
}  // namespace rldecon::io
