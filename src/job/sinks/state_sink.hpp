#pragma once

#include "src/job/sinks/image_sink.hpp"
#include "src/output/state.hpp"

namespace rldecon::job {

/// A sink whose output is made from a State at the end.
class StateSink : public Sink {
 public:
  [[nodiscard]] bool has(const FrameRecord& record) const override { return finished_[record.row]; }
  void prepare() override;
  void publish() override;

 protected:
  /// `own` is what decides this output besides the volumes.
  StateSink(Batch& batch, std::filesystem::path path, const Json& own);

  /// For a result of this shape in each frame and channel. `remarks` are recorded, not compared.
  [[nodiscard]] StateHeader header_for(Shape shape, const Json& remarks) const;
  /// Finds the frames that an earlier run finished. `state` must outlive later calls.
  void adopt(State& state);

  const Batch& batch_;
  std::filesystem::path path_;

 private:
  OutputRecord record_;
  std::vector<bool> finished_;
  /// Null if the output is there whole, and has no state any more.
  State* state_ = nullptr;
};

}  // namespace rldecon::job
