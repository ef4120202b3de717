#include "src/output/side_file.hpp"

#include <utility>

#include "src/formats/atomic_file.hpp"
#include "src/formats/json.hpp"
#include "src/picture/canvas.hpp"

namespace rldecon::output {

std::optional<std::string> note_in_picture(const std::filesystem::path& file) {
  const io::File picture = io::File::open(file);
  return picture::note_in_png(picture.read_text(0, std::min<std::uint64_t>(picture.size(), 256)));
}

namespace {

/// To the rules, it is a file of one frame.
Wanted as_one_frame(Wanted wanted) {
  wanted.frames = wanted.own_frames = {wanted.own_frames.empty() ? wanted.frames.front()
                                                                 : wanted.own_frames.front()};
  return wanted;
}

}  // namespace

SideFile::SideFile(Wanted wanted, Kind kind, Others others, Monitor& monitor)
    : Output(as_one_frame(std::move(wanted)), monitor), kind_(kind), others_(others) {}

void SideFile::inspect(const Visit& visit) const {
  if (!is_present(path())) return;
  (void)io::resolve_target(path(), true);
  Stored piece{.path = path(), .is_named = true};
  if (kind_ == Kind::report) {
    read_report(piece);
  } else if (const std::optional<std::string> note = note_in_picture(path())) {
    piece.record = {.parameters = wanted_.write.parameters, .fingerprint = *note};
  }
  piece.is_superseded = others_ == Others::replaced && piece.record;
  visit(piece);
}

void SideFile::read_report(Stored& piece) const {
  const io::File file = io::File::open(path());
  if (file.read_text(0, std::min<std::uint64_t>(file.size(), 1)) != "{") return;
  nlohmann::json report = io::parse_json_object(file.read_text(0, file.size()));
  const nlohmann::json& frames = report["frames"];
  if (report.contains("counts") && report["parameters"].is_object() && frames.is_array()) {
    // A run may lower its scale after it has written a report.
    report["parameters"]["scale"] = wanted_.decisive.at("scale");
    const bool is_same = report["parameters"] == wanted_.decisive;
    piece.record = {.parameters = io::dump_json(report["parameters"]),
                    .fingerprint = is_same ? wanted_.write.fingerprint : "another"};
    const std::string input =
        frames.empty() ? "" : io::json_member<std::string>(frames[0], "input", "");
    if (others_ == Others::fresh && !frames.empty() &&
        io::dump_json(input) != io::dump_json(wanted_.source.input(wanted_.own_frames.front())))
      piece.obstacle = "it is the report of other inputs";
  }
}

void SideFile::write(
    const std::function<void(const std::function<void(std::string_view)>&)>& fill) {
  // Another shard may have written it since it was checked.
  io::AtomicFile file(path(), wanted_.mode != Mode::create);
  std::uint64_t size = 0;
  fill([&](std::string_view piece) {
    file.file().write(std::exchange(size, size + piece.size()), piece);
  });
  file.commit();
  commit(0, 0);
  publish();
}

}  // namespace rldecon::output
